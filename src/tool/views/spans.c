#include "tool/views/spans.h"

#include <string.h>

#include "tool/analysis/short_names.h"
#include "tool/analysis/span_filters.h"
#include "tool/analysis/spans.h"
#include "tool/model/facts.h"
#include "tool/util/json_writer.h"
#include "tool/util/units.h"
#include "tool/views/table.h"

enum { USUAL_ROWS = 30, SUMMARY_ROWS = 5, CHOSEN_ROWS = 3, USUAL_REPEATS = 5, SLOWEST_SHOWN = 5 };

static bool is_instance(const struct profile *profile)
{
    return facts_number(profile, FACT_SPANS_CHOSEN, 0) > 0;
}

static void print_rows(const struct terminal *terminal, const struct profile *profile,
                       const struct span_row *rows, size_t count, const char *title)
{
    struct table table = { 0 };
    table_add_column(&table, "Count", COLUMN_NUMBER);
    table_add_column(&table, "Total", COLUMN_NUMBER);
    table_add_column(&table, "Median", COLUMN_NUMBER);
    table_add_column(&table, "p95", COLUMN_NUMBER);
    table_add_column(&table, "Slowest", COLUMN_NUMBER);
    table_add_column(&table, title, COLUMN_NAME);
    for (const struct span_row *row = rows; row < rows + count; row++) {
        table_add(&table, STYLE_PLAIN, units_count(row->count).text);
        const int64_t times_ns[] = { row->total_ns, row->p50_ns, row->p95_ns, row->max_ns };
        for (size_t i = 0; i < COUNT_OF(times_ns); i++)
            table_add(&table, STYLE_PLAIN, units_time(times_ns[i]).text);
        table_add(&table, STYLE_PLAIN, profile_string(profile, row->name));
    }
    table_print(&table, terminal);
}

void spans_view_describe_runs(struct buffer *text, const struct profile *profile,
                              const struct repeat *repeat)
{
    int64_t mean = repeat->count / repeat->outer_count;
    const char *outer = profile_string(profile, repeat->outer_name);
    if (mean == repeat->most)
        buffer_format(text, "%s times", units_count(mean).text);
    else
        buffer_format(text, "%s times on average, and up to %s,",
                      units_count(mean + (repeat->count % repeat->outer_count >=
                                          repeat->outer_count - repeat->outer_count / 2))
                          .text,
                      units_count(repeat->most).text);
    if (repeat->outer_count < repeat->all_outer_count)
        buffer_format(text, " in %s of the %s %s", units_count(repeat->outer_count).text,
                      units_count(repeat->all_outer_count).text, outer);
    else
        buffer_format(text, " in %s%s", repeat->outer_count > 1 ? "each " : "", outer);
    buffer_format(text, ": %s in all", units_time(repeat->total_ns).text);
    if (repeat->total_ns <= repeat->all_outer_ns)
        buffer_format(text, ", %.1f%% of %s time",
                      units_percent(repeat->total_ns, repeat->all_outer_ns),
                      repeat->all_outer_count > 1 ? "their" : "its");
}

/* From a Rails application's root, or else from the file's folder. */
static const char *short_path(const char *path)
{
    const char *found = NULL;
    for (const char *next = path; (next = strstr(next, "/app/")); next++)
        found = next + 1;
    const char *slash = strrchr(path, '/');
    const char *folder = slash ? memrchr(path, '/', (size_t)(slash - path)) : NULL;
    return found ? found : folder ? folder + 1 : path;
}

void spans_view_describe_line(struct buffer *text, const struct profile *profile,
                              const struct repeat *repeat, size_t line)
{
    const struct frame *frame = &profile->frames.items[repeat->lines[line].frame];
    const char *path = profile_string(profile, frame->file);
    if (!short_names_add_package_path(text, profile, path))
        buffer_add_string(text, short_path(path));
    buffer_format(text, ":%u", frame->line);
    if (repeat->line_count > 1)
        buffer_format(text, " (about %.0f%% of the runs)", repeat->lines[line].share * 100);
}

static void print_repeats(const struct terminal *terminal, const struct profile *profile,
                          size_t limit)
{
    enum { TITLE_COLUMNS = 10 };
    repeat_list repeats = span_repeats_find(profile);
    struct buffer text = { 0 };
    for (size_t i = 0; i < LESSER(repeats.count, limit); i++) {
        const struct repeat *repeat = &repeats.items[i];
        fputc('\n', terminal->stream);
        terminal_say_titled(terminal, STYLE_YELLOW, "repeated", TITLE_COLUMNS,
                            profile_string(profile, repeat->name));
        spans_view_describe_runs(&text, profile, repeat);
        terminal_say_titled(terminal, STYLE_CYAN, "ran", TITLE_COLUMNS, buffer_string(&text));
        for (size_t line = 0; line < repeat->line_count; line++) {
            buffer_resize(&text, 0);
            spans_view_describe_line(&text, profile, repeat, line);
            terminal_say_titled(terminal, STYLE_CYAN, "from", TITLE_COLUMNS, buffer_string(&text));
        }
        buffer_resize(&text, 0);
    }
    if (repeats.count > limit)
        terminal_say(terminal, STYLE_DIM, "%s more were repeated; --spans --limit 0 shows all.",
                     units_count((int64_t)(repeats.count - limit)).text);
    buffer_free(&text);
    VECTOR_FREE(&repeats);
}

static void print_slowest(const struct terminal *terminal, const struct profile *profile)
{
    span_ids slowest = spans_slowest(profile);
    int64_t first_rank = GREATER(facts_number(profile, FACT_SPANS_CHOSEN, 0), 1);
    struct table table = { 0 };
    table_add_column(&table, "Instance", COLUMN_NUMBER);
    table_add_column(&table, "Took", COLUMN_NUMBER);
    table_add_column(&table, "Began", COLUMN_OPTIONAL);
    table_add_column(&table, "Thread", COLUMN_OPTIONAL);
    table_add_column(&table, "Span", COLUMN_NAME);
    for (size_t i = 0; i < LESSER(slowest.count, is_instance(profile) ? 1 : SLOWEST_SHOWN); i++) {
        const struct span *span = &profile->spans.items[slowest.items[i]];
        table_add_format(&table, STYLE_PLAIN, "%llu", (unsigned long long)first_rank + i);
        table_add(&table, STYLE_PLAIN, units_time(span->duration_ns).text);
        table_add_format(&table, STYLE_PLAIN, "%.3f s", (double)span->time_ns / NS_PER_SECOND);
        table_add_format(&table, STYLE_PLAIN, "%u", profile->threads.items[span->thread].tid);
        table_add(&table, STYLE_PLAIN,
                  profile_string(profile, profile_label(profile, span->labels, LABEL_SPAN)));
    }
    table_print(&table, terminal);
    VECTOR_FREE(&slowest);
}

static void add_json_rows(struct buffer *json, const char *key, const struct profile *profile,
                          const struct span_row *rows, size_t count)
{
    json_open_array(json, key);
    for (const struct span_row *row = rows; row < rows + count; row++) {
        json_open_object(json, NULL);
        json_add_text(json, "name", profile_string(profile, row->name));
        json_add_integer(json, "count", row->count);
        json_add_integer(json, "total", row->total_ns);
        json_add_integer(json, "p50", row->p50_ns);
        json_add_integer(json, "p95", row->p95_ns);
        json_add_integer(json, "max", row->max_ns);
        if (row->kind)
            json_add_text(json, "kind", profile_string(profile, row->kind));
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_json_lines(struct buffer *json, const struct profile *profile,
                           const struct repeat *repeat)
{
    json_open_array(json, "lines");
    for (size_t i = 0; i < repeat->line_count; i++) {
        const struct frame *frame = &profile->frames.items[repeat->lines[i].frame];
        json_open_object(json, NULL);
        json_add_text(json, "function",
                      profile_string(profile, profile->functions.items[frame->function].name));
        json_add_text(json, "file", profile_string(profile, frame->file));
        json_add_integer(json, "line", frame->line);
        json_add_real(json, "share", repeat->lines[i].share);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_json_repeats(struct buffer *json, const struct profile *profile)
{
    repeat_list repeats = span_repeats_find(profile);
    json_open_array(json, "repeats");
    VECTOR_EACH(&repeats, repeat) {
        json_open_object(json, NULL);
        json_add_text(json, "name", profile_string(profile, repeat->name));
        json_add_text(json, "outer", profile_string(profile, repeat->outer_name));
        json_add_integer(json, "outer_count", repeat->outer_count);
        json_add_integer(json, "count", repeat->count);
        json_add_integer(json, "most", repeat->most);
        json_add_integer(json, "total", repeat->total_ns);
        add_json_lines(json, profile, repeat);
        json_close_object(json);
    }
    json_close_array(json);
    VECTOR_FREE(&repeats);
}

static void add_json_slowest(struct buffer *json, const struct profile *profile)
{
    span_ids slowest = spans_slowest(profile);
    json_open_array(json, "slowest");
    for (size_t i = 0; i < LESSER(slowest.count, is_instance(profile) ? 1 : SLOWEST_SHOWN); i++) {
        const struct span *span = &profile->spans.items[slowest.items[i]];
        const struct thread *thread = &profile->threads.items[span->thread];
        json_open_object(json, NULL);
        json_add_text(json, "name",
                      profile_string(profile, profile_label(profile, span->labels, LABEL_SPAN)));
        json_add_integer(json, "start", span->time_ns);
        json_add_integer(json, "duration", span->duration_ns);
        json_add_integer(json, "pid", profile->processes.items[thread->process].pid);
        json_add_integer(json, "tid", thread->tid);
        json_close_object(json);
    }
    json_close_array(json);
    VECTOR_FREE(&slowest);
}

static void print_json(const struct terminal *terminal, const struct profile *profile,
                       const struct span_row *rows, size_t count)
{
    struct buffer json = { 0 };
    json_open_object(&json, NULL);
    json_add_text(&json, "unit", UNIT_NANOSECONDS);
    add_json_rows(&json, "rows", profile, rows, count);
    add_json_repeats(&json, profile);
    add_json_slowest(&json, profile);
    json_close_object(&json);
    json_print(&json, terminal->stream);
}

static void print_text(const struct terminal *terminal, const struct profile *profile,
                       const span_rows *rows, size_t count, const struct report_options *options)
{
    if (rows->count == 0) {
        terminal_say(terminal, STYLE_PLAIN,
                     "No span has ended here; --by label:span shows the time in those still open.");
        return;
    }
    print_rows(terminal, profile, rows->items, count, "Span");
    if (count < rows->count)
        terminal_say(terminal, STYLE_DIM, "%s more; %s shows all.",
                     units_count((int64_t)(rows->count - count)).text,
                     options->limit_hint ? options->limit_hint : "--limit 0");
    print_repeats(terminal, profile, options->limit == REPORT_EVERY_ROW ? SIZE_MAX : USUAL_REPEATS);
    fputc('\n', terminal->stream);
    print_slowest(terminal, profile);
}

bool spans_view_print(const struct terminal *terminal, const struct profile *profile,
                      const struct report_options *options, struct error *error)
{
    if (!spans_require(profile, error))
        return false;
    span_rows rows = spans_rows(profile);
    bool is_usual = options->limit == REPORT_DEFAULT_LIMIT && !options->is_json;
    size_t count = is_usual             ? LESSER(rows.count, USUAL_ROWS)
                   : options->limit > 0 ? LESSER(rows.count, (size_t)options->limit)
                                        : rows.count;
    if (options->is_json)
        print_json(terminal, profile, rows.items, count);
    else
        print_text(terminal, profile, &rows, count, options);
    VECTOR_FREE(&rows);
    return true;
}

/* Requests and jobs, if there are any; or else the outermost spans. */
static span_rows leading_rows(const struct profile *profile, bool prefers_work)
{
    span_rows rows = spans_rows(profile);
    bool has_work = false;
    VECTOR_EACH(&rows, row)
        has_work |= prefers_work && row->kind;
    size_t kept = 0;
    VECTOR_EACH(&rows, row) {
        if (has_work ? row->kind != 0 : row->is_outermost)
            rows.items[kept++] = *row;
    }
    rows.count = kept;
    return rows;
}

void spans_view_print_chosen(const struct terminal *terminal, const struct profile *profile)
{
    if (!facts_find(profile, FACT_SPANS_CHOSEN) || profile->span_totals.count == 0)
        return;
    span_rows rows = leading_rows(profile, false);
    if (is_instance(profile))
        print_slowest(terminal, profile);
    else
        print_rows(terminal, profile, rows.items, LESSER(rows.count, CHOSEN_ROWS), "Span");
    if (rows.count > CHOSEN_ROWS)
        terminal_say(terminal, STYLE_DIM, "%s more; --spans lists them.",
                     units_count((int64_t)rows.count - CHOSEN_ROWS).text);
    print_repeats(terminal, profile, USUAL_REPEATS);
    fputc('\n', terminal->stream);
    VECTOR_FREE(&rows);
}

void spans_view_add_chosen_json(struct buffer *json, const struct profile *profile)
{
    if (!facts_find(profile, FACT_SPANS_CHOSEN))
        return;
    span_rows rows = leading_rows(profile, false);
    add_json_rows(json, "spans", profile, rows.items, rows.count);
    add_json_repeats(json, profile);
    VECTOR_FREE(&rows);
}

static int by_median(const void *left_row, const void *right_row)
{
    const struct span_row *left = left_row, *right = right_row;
    return COMPARE(right->p50_ns, left->p50_ns) * 2 + COMPARE(left->name, right->name);
}

static const char *title_of(const struct profile *profile, const span_rows *rows)
{
    bool has_requests = false, has_jobs = false;
    VECTOR_EACH(rows, row) {
        has_requests |= strcmp(profile_string(profile, row->kind), LABEL_REQUEST) == 0;
        has_jobs |= strcmp(profile_string(profile, row->kind), LABEL_JOB) == 0;
    }
    return has_requests ? (has_jobs ? "Request or job" : "Request") : has_jobs ? "Job" : "Span";
}

/* The slowest by median. One that ran once, while the program warmed up, is passed over for one
 * that has a fair share of the time. */
static const struct span_row *worth_a_look(const span_rows *rows, size_t shown)
{
    enum { FAIR_SHARE = 10 };
    int64_t most_ns = 0;
    for (size_t i = 0; i < shown; i++)
        most_ns = GREATER(most_ns, rows->items[i].total_ns);
    const struct span_row *row = rows->items;
    while (row->count == 1 && row->total_ns < most_ns / FAIR_SHARE)
        row++;
    return row;
}

const char *spans_view_print_summary(const struct terminal *terminal, const struct profile *profile)
{
    span_rows rows = leading_rows(profile, true);
    const char *name = NULL;
    if (rows.count > 0) {
        VECTOR_SORT(&rows, by_median);
        size_t shown = LESSER(rows.count, SUMMARY_ROWS);
        const char *title = title_of(profile, &rows);
        fputc('\n', terminal->stream);
        if (rows.count > shown)
            terminal_say(terminal, STYLE_BOLD, "The slowest %zu of %s, by median:", shown,
                         units_count((int64_t)rows.count).text);
        else
            terminal_say(terminal, STYLE_BOLD, "Slowest first:");
        print_rows(terminal, profile, rows.items, shown, title);
        fputc('\n', terminal->stream);
        name = profile_string(profile, worth_a_look(&rows, shown)->name);
    }
    VECTOR_FREE(&rows);
    return name;
}
