#include "tool/views/diff.h"

#include "tool/util/json_writer.h"
#include "tool/util/units.h"
#include "tool/views/report.h"
#include "tool/views/table.h"

enum { USUAL_ROWS = 20 };

static enum style style_of(struct change change)
{
    return !change_is_significant(change) ? STYLE_DIM
           : change_size(change) > 0      ? STYLE_RED
                                          : STYLE_GREEN;
}

static const char *sign_of(struct change change)
{
    return change_size(change) > 0 ? "+" : "";
}

static void add_size(struct table *table, struct change change, const char *unit)
{
    int64_t size = change_size(change);
    table_add_format(table, style_of(change), "%s%s%s",
                     size && !change_is_significant(change) ? "~" : "", sign_of(change),
                     size ? units_value(size, unit).text : "0");
}

static const char *verdict_on(const struct changed_row *row)
{
    if (change_is_significant(row->self))
        return !row->total.before           ? "new"
               : !row->total.after          ? "gone"
               : change_size(row->self) > 0 ? "more"
                                            : "less";
    if (change_is_significant(row->total))
        return "callees";
    return change_size(row->self) || change_size(row->total) ? "noise" : "same";
}

static void add_row(struct table *table, const struct comparison *comparison,
                    const struct changed_row *row)
{
    struct change self = row->self;
    table_add(table, STYLE_PLAIN,
              self.before ? units_value(self.before, comparison->unit).text : "0");
    table_add(table, STYLE_PLAIN,
              self.after ? units_value(self.after, comparison->unit).text : "0");
    add_size(table, self, comparison->unit);
    table_add_number(table, style_of(self), self.before && change_size(self), "%+.1f%%",
                     units_percent(change_size(self), llabs(self.before)));
    if (comparison->has_totals)
        add_size(table, row->total, comparison->unit);
    else
        table_add(table, STYLE_PLAIN, "");
    table_add(table, style_of(self), verdict_on(row));
    table_add(table, STYLE_PLAIN, row->name);
}

static void print_heading(const struct terminal *terminal, const struct comparison *comparison)
{
    struct change whole = comparison->whole;
    const char *unit = comparison->unit;
    struct buffer text = { 0 };
    if (comparison->is_normalized) {
        buffer_format(&text, "%s after; before is scaled to the same total",
                      units_value(whole.after, unit).text);
    } else {
        buffer_format(&text, "%s before, %s after: %s%s", units_value(whole.before, unit).text,
                      units_value(whole.after, unit).text, sign_of(whole),
                      units_value(change_size(whole), unit).text);
        if (whole.before)
            buffer_format(&text, " (%+.1f%%)",
                          units_percent(change_size(whole), llabs(whole.before)));
        if (change_size(whole) && !change_is_significant(whole))
            buffer_format(&text, ", within the sampling noise of %s",
                          units_value(whole.noise, unit).text);
    }
    terminal_say(terminal, STYLE_BOLD, "%s: %s", comparison->metric, text.bytes);
    fputc('\n', terminal->stream);
    buffer_free(&text);
}

static size_t count_shown(const struct comparison *comparison, int64_t limit)
{
    return limit > 0 ? LESSER(comparison->rows.count, (size_t)limit) : comparison->rows.count;
}

void diff_print(const struct terminal *terminal, const struct comparison *comparison, int64_t limit)
{
    struct table table = { 0 };
    const struct column columns[] = {
        { "before", COLUMN_OPTIONAL, "self" },  { "after", COLUMN_OPTIONAL, "self" },
        { "change", COLUMN_NUMBER, "self" },    { "", COLUMN_NUMBER },
        { "change", COLUMN_OPTIONAL, "total" }, { "verdict", COLUMN_NUMBER },
    };
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        VECTOR_PUSH(&table.columns, columns[i]);
    table_add_column(&table, grouping_title(comparison->key), COLUMN_NAME);
    size_t shown = count_shown(comparison, limit == REPORT_DEFAULT_LIMIT ? USUAL_ROWS : limit);
    for (size_t i = 0; i < shown; i++)
        add_row(&table, comparison, &comparison->rows.items[i]);
    print_heading(terminal, comparison);
    table_print(&table, terminal);

    size_t significant = 0;
    for (size_t i = shown; i < comparison->rows.count; i++)
        significant += change_is_significant(comparison->rows.items[i].self) ||
                       change_is_significant(comparison->rows.items[i].total);
    if (shown < comparison->rows.count)
        terminal_say(terminal, STYLE_DIM,
                     "Rows left out: %zu, of which %zu changed beyond noise; --limit 0 shows all",
                     comparison->rows.count - shown, significant);
}

static void add_json_change(struct buffer *json, struct change change)
{
    json_add_integer(json, "before", change.before);
    json_add_integer(json, "after", change.after);
    json_add_integer(json, "change", change_size(change));
    json_add_integer(json, "noise", change.noise);
    json_add_bool(json, "significant", change_is_significant(change));
}

void diff_print_json(FILE *stream, const struct comparison *comparison, int64_t limit)
{
    struct buffer json = { 0 };
    json_open_object(&json, NULL);
    json_add_text(&json, "metric", comparison->metric);
    json_add_text(&json, "unit", comparison->unit);
    add_json_change(&json, comparison->whole);
    json_open_array(&json, "rows");
    for (size_t i = 0; i < count_shown(comparison, limit); i++) {
        const struct changed_row *row = &comparison->rows.items[i];
        json_open_object(&json, NULL);
        json_add_text(&json, "name", row->name);
        add_json_change(&json, row->self);
        json_open_object(&json, "total");
        add_json_change(&json, row->total);
        json_close_object(&json);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    json_print(&json, stream);
}
