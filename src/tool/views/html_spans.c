#include "tool/views/html_spans.h"

#include "tool/analysis/spans.h"
#include "tool/util/escape.h"
#include "tool/util/json_writer.h"
#include "tool/views/spans.h"

/* Empties `text`. */
static void add_words(struct buffer *json, const char *key, struct buffer *text)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, buffer_string(text));
    json_add_text(json, key, buffer_string(&plain));
    buffer_free(&plain);
    buffer_free(text);
}

static void add_repeats(struct buffer *json, const struct profile *profile)
{
    repeat_list repeats = span_repeats_find(profile);
    struct buffer text = { 0 };
    json_open_array(json, "spanRepeats");
    VECTOR_EACH(&repeats, repeat) {
        json_open_object(json, NULL);
        json_add_integer(json, "outer", repeat->outer_name);
        json_add_integer(json, "name", repeat->name);
        spans_view_describe_runs(&text, profile, repeat);
        add_words(json, "runs", &text);
        json_open_array(json, "lines");
        for (size_t line = 0; line < repeat->line_count; line++) {
            spans_view_describe_line(&text, profile, repeat, line);
            add_words(json, NULL, &text);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    VECTOR_FREE(&repeats);
}

void html_spans_add(struct buffer *json, const struct profile *profile)
{
    span_rows rows = spans_rows(profile);
    json_open_array(json, "spanRows");
    VECTOR_EACH(&rows, row) {
        json_open_object(json, NULL);
        json_add_integer(json, "name", row->name);
        json_add_integer(json, "count", row->count);
        json_add_integer(json, "total", row->total_ns);
        json_add_integer(json, "p50", row->p50_ns);
        json_add_integer(json, "p95", row->p95_ns);
        json_add_integer(json, "max", row->max_ns);
        json_close_object(json);
    }
    json_close_array(json);
    VECTOR_FREE(&rows);
    add_repeats(json, profile);
}
