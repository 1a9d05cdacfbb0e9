#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/util/escape.h"
#include "tool/util/units.h"
#include "tool/views/annotate_parts.h"

enum { VALUE_COLUMNS = 9, SHORT_LISTING = 60, CONTEXT_ROWS = 4, SHORTEST_GAP = 4 };

#define HOT_PERCENT 10.0
#define WARM_PERCENT 1.0

double annotate_percent(const struct annotation *annotation, int64_t value)
{
    return units_percent(value, annotation->listing->cost.total);
}

enum style annotate_heat(const struct annotation *annotation, int64_t value)
{
    double percent = annotate_percent(annotation, value);
    return percent >= HOT_PERCENT    ? STYLE_RED
           : percent >= WARM_PERCENT ? STYLE_YELLOW
                                     : STYLE_PLAIN;
}

static void add_value(struct annotate_row *row, enum style style, const char *text)
{
    /* printf would count the bytes of "µs", not its columns. */
    int padding = VALUE_COLUMNS - (int)LESSER(terminal_width(text), VALUE_COLUMNS);
    annotate_row_add(row, style, "%*s%s ", padding, "", text);
}

struct annotate_row annotate_row_of_titles(const struct annotation *annotation)
{
    struct annotate_row row = { .terminal = annotation->terminal };
    add_value(&row, STYLE_BOLD, "self");
    add_value(&row, STYLE_BOLD, "total");
    annotate_row_add(&row, STYLE_BOLD, " total%%  ");
    return row;
}

struct annotate_row annotate_row_start(const struct annotation *annotation,
                                       struct listing_cost cost)
{
    struct annotate_row row = { .terminal = annotation->terminal };
    const char *unit = metrics_unit(annotation->profile, annotation->listing->metric);
    enum style style = annotate_heat(annotation, cost.total);
    add_value(&row, style, cost.self ? units_value(cost.self, unit).text : cost.total ? "." : "");
    add_value(&row, style, cost.total ? units_value(cost.total, unit).text : "");
    if (cost.total)
        annotate_row_add(&row, style, "%6.1f%%  ", annotate_percent(annotation, cost.total));
    else
        annotate_row_add(&row, STYLE_PLAIN, "%9s", "");
    return row;
}

static void escape_with_tabs(struct buffer *output, char *text)
{
    for (char *rest = text; rest;) {
        size_t start = output->size;
        escape_plain(output, strsep(&rest, "\t"));
        if (rest)
            buffer_format(
                output, "%*s",
                (int)(TAB_COLUMNS - terminal_width(buffer_string(output) + start) % TAB_COLUMNS),
                "");
    }
}

/* Cuts escaped text to at most `columns`, between two characters. */
static void cut(struct buffer *text, size_t columns)
{
    size_t size = 0;
    while (size < text->size) {
        uint32_t character;
        char bytes[8] = { 0 };
        size_t length = utf8_decode(text->bytes + size, &character);
        size_t width = terminal_width(memcpy(bytes, text->bytes + size, length));
        if (length == 0 || width > columns)
            break;
        columns -= width;
        size += length;
    }
    buffer_resize(text, size);
}

void annotate_row_add(struct annotate_row *row, enum style style, const char *format, ...)
{
    struct buffer raw = { 0 };
    struct buffer text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&raw, format, arguments);
    va_end(arguments);
    escape_with_tabs(&text, raw.bytes);

    size_t columns = row->terminal->columns;
    size_t width = terminal_width(buffer_string(&text));
    if (columns && text.size && row->width + width > columns) {
        const char *mark = row->terminal->has_unicode ? "…" : ">";
        cut(&text, row->width < columns ? columns - row->width - 1 : 0);
        buffer_add_string(&text, row->width < columns ? mark : "");
    }
    row->width += width;
    bool is_styled = style != STYLE_PLAIN && text.size;
    buffer_format(&row->text, "%s%s%s", is_styled ? terminal_style(row->terminal, style) : "",
                  buffer_string(&text),
                  is_styled ? terminal_style(row->terminal, STYLE_PLAIN) : "");
    buffer_free(&text);
    buffer_free(&raw);
}

void annotate_row_print(struct annotate_row *row)
{
    while (row->text.size && row->text.bytes[row->text.size - 1] == ' ')
        buffer_resize(&row->text, row->text.size - 1);
    fprintf(row->terminal->stream, "%s\n", buffer_string(&row->text));
    buffer_free(&row->text);
}

bool *annotate_choose_rows(const struct annotation *annotation, const int64_t *totals, size_t count)
{
    bool *is_shown = memory_allocate(count + 1, sizeof *is_shown);
    if (annotation->options.shows_all || count <= SHORT_LISTING)
        return memset(is_shown, true, count);
    size_t end = 0; /* of what is shown so far */
    for (size_t i = 0; i < count; i++) {
        if (!totals[i])
            continue;
        size_t first = i < end + CONTEXT_ROWS + SHORTEST_GAP ? end : i - CONTEXT_ROWS;
        end = i + CONTEXT_ROWS + SHORTEST_GAP >= count ? count : i + CONTEXT_ROWS + 1;
        memset(is_shown + first, true, end - first);
    }
    return is_shown;
}

void annotate_add_gap(struct annotate_row *row, const bool *is_shown, size_t count, size_t *next,
                      const char *noun)
{
    size_t first = *next;
    while (*next < count && !is_shown[*next])
        ++*next;
    annotate_row_add(row, STYLE_DIM, "... %s %s%s without cost",
                     units_count((int64_t)(*next - first)).text, noun,
                     *next - first == 1 ? "" : "s");
}
