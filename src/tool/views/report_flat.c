/* One row a group. */
#include <inttypes.h>
#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/own.h"
#include "tool/analysis/short_names.h"
#include "tool/model/facts.h"
#include "tool/model/language.h"
#include "tool/util/escape.h"
#include "tool/util/file.h"
#include "tool/util/units.h"
#include "tool/views/report_parts.h"

enum {
    USUAL_ROWS = 20,
    USUAL_CLASSES = 10,
    MOST_DETAILS = 3,
    FEWEST_CAUSE_COLUMNS = 12,
    CAUSE_MARGIN_COLUMNS = 54, /* the numbers before it, "in" and ", from" */
    EXPLAINED_PERCENT = 5,
    LEAST_DETAIL_PERCENT = 1, /* of its row */
};

struct flat {
    const struct report *report;
    struct ranking ranking;
    size_t shown;
    struct relations details; /* indented beneath their rows */
    bool details_are_lines;
    bool details_are_calls_out;
    struct table table;
};

static void find_details(struct flat *flat)
{
    const struct report *report = flat->report;
    const struct grouping *grouping = &flat->ranking.grouping;
    if (grouping->key.kind == BY_HOLDER) {
        flat->details_are_lines = true;
        flat->details = relations_of_holders_lines(report->profile, grouping);
        return;
    }
    flat->details_are_lines = grouping->key.kind == BY_CLASS && grouping->of_sample;
    flat->details_are_calls_out = facts_find(report->profile, FACT_OWN_ONLY) &&
                                  (flat->details_are_lines || grouping->key.kind <= BY_LINE);
    if (flat->details_are_calls_out) {
        flat->details_are_lines = true;
        flat->details = relations_of_calls_out(report->profile, grouping);
        return;
    }
    if (flat->details_are_lines)
        flat->details = relations_of_last_lines(report->profile, grouping);
    if (grouping->key.kind != BY_FUNCTION || report->options.is_json)
        return;
    /* A heavy row that is not code, such as [kernel] or [sleep], is shown with its callers. */
    bool *is_wanted = memory_allocate(grouping->groups.count, sizeof *is_wanted);
    bool is_any_wanted = false;
    for (size_t i = 0; i < flat->shown; i++) {
        const struct row *row = &flat->ranking.rows.items[i];
        is_wanted[row->group] =
            report->profile->functions.items[row->function].kind == FUNCTION_PSEUDO &&
            units_percent(row->cost.self, report->whole) >= EXPLAINED_PERCENT;
        is_any_wanted |= is_wanted[row->group];
    }
    if (is_any_wanted)
        flat->details = relations_of_causes(report->profile, grouping, is_wanted);
    free(is_wanted);
}

static void print_json(const struct flat *flat)
{
    struct buffer json = { 0 };
    report_open_json(flat->report, &json);
    for (size_t i = 0; i < flat->shown; i++) {
        const struct row *row = &flat->ranking.rows.items[i];
        report_open_json_row(flat->report, &json, row);
        if (flat->details_are_lines)
            report_add_json_relations(flat->report, &json, "lines", &flat->details, row->group);
        json_close_object(&json);
    }
    report_close_json(flat->report, &json);
}

/* The module, unless the name has it; for a name that the table has twice in a module, the file. */
static const char *place_of(const struct flat *flat, size_t index)
{
    enum { MOST_COMPARED = 200 };
    const struct report *report = flat->report;
    const struct row *rows = flat->ranking.rows.items;
    const char *module = report_module_name(report, rows[index].function);
    string_id file = report->profile->functions.items[rows[index].function].file;
    if (*module && strncmp(rows[index].name, module, strlen(module)) == 0 &&
        rows[index].name[strlen(module)] == '+')
        return "";
    const struct language *language =
        language_of_function(&report->profile->functions.items[rows[index].function]);
    if (language && strcmp(rows[index].name, language->file_body) == 0)
        return module;
    for (size_t i = 0; file && i < LESSER(flat->shown, MOST_COMPARED); i++) {
        if (i != index && rows[i].name == rows[index].name &&
            report_module_name(report, rows[i].function) == module)
            return file_base_name(profile_string(report->profile, file));
    }
    return module;
}

static void add_remark(struct flat *flat, size_t index)
{
    const struct row *row = &flat->ranking.rows.items[index];
    const char *function = report_function_name(flat->report, row->function);
    const char *sharers = flat->ranking.grouping.groups.items[row->group].sharers;
    if (sharers)
        table_add(&flat->table, STYLE_DIM, sharers);
    else if (flat->report->options.key.kind == BY_LINE)
        table_add(&flat->table, STYLE_DIM, function == row->name ? "" : function);
    else
        table_add(&flat->table, STYLE_DIM, place_of(flat, index));
}

/* In a narrow table, the program's own function keeps its name. Returns the first word. */
static const char *add_cause(const struct report *report, struct table *table, const char *last,
                             const char *own)
{
    struct buffer plain = { 0 };
    struct buffer fitted = { 0 };
    escape_plain(&plain, last);
    size_t columns = report->terminal->columns ? report->terminal->columns : SIZE_MAX;
    size_t room = columns - LESSER(columns, CAUSE_MARGIN_COLUMNS + terminal_width(own));
    bool has_room = room >= LESSER(terminal_width(buffer_string(&plain)), FEWEST_CAUSE_COLUMNS);
    if (has_room) {
        terminal_fit(report->terminal, &fitted, buffer_string(&plain), room);
        table_add_format(table, STYLE_PLAIN, "%s, from %s", buffer_string(&fitted), own);
    } else {
        table_add(table, STYLE_PLAIN, own);
    }
    buffer_free(&fitted);
    buffer_free(&plain);
    return has_room ? "  in " : "  from ";
}

/* As "posts.html.erb:3, in Post#comments", without what the row says already. */
static void add_call_out(struct flat *flat, const struct row *row, const struct relation *call)
{
    struct buffer text = { 0 };
    bool has_place = strcmp(call->other.name, row->name) != 0;
    if (has_place)
        short_names_add_file(&text, flat->report->profile, call->other.name);
    if (call->callee)
        buffer_format(&text, "%sin %s", has_place ? ", " : "", call->callee);
    table_add(&flat->table, STYLE_PLAIN, text.size ? buffer_string(&text) : "in itself");
    buffer_free(&text);
}

static void add_details(struct flat *flat, const struct row *row)
{
    const struct report *report = flat->report;
    struct table *table = &flat->table;
    size_t count;
    const struct relation *details = relations_find(&flat->details, row->group, &count);
    size_t most = report->options.limit == REPORT_EVERY_ROW ? count : LESSER(count, MOST_DETAILS);
    if (flat->details_are_calls_out && count == 1 && !details->callee &&
        strcmp(details->other.name, row->name) == 0)
        return;
    for (size_t i = 0; i < most; i++) {
        const struct row *detail = &details[i].other;
        const char *function = report_function_name(report, detail->function);
        if (most < count && units_percent(detail->cost.self, row->cost.self) < LEAST_DETAIL_PERCENT)
            break;
        report_add_value(report, table, STYLE_DIM, detail->cost.self);
        report_add_share(report, table, STYLE_DIM, detail->cost.self);
        for (size_t column = 2; column + 2 < table->columns.count; column++)
            table_add(table, STYLE_PLAIN, "");
        const char *lead = flat->details_are_lines ? "  " : "  in ";
        if (flat->details_are_calls_out)
            add_call_out(flat, row, &details[i]);
        else if (flat->details_are_lines || !detail->function)
            report_add_name(report, table, STYLE_PLAIN, &(struct row){ detail->name }, false,
                            false);
        else
            lead = add_cause(report, table, detail->name, function);
        table_lead(table, lead);
        table_add(table, STYLE_DIM, flat->details_are_lines && !row->function ? function : "");
    }
}

static void fill_table(struct flat *flat)
{
    const struct report *report = flat->report;
    struct table *table = &flat->table;
    enum grouping_kind kind = report->options.key.kind;
    bool is_calls =
        metrics_have(report->profile, report->profile->default_metric, METRIC_COUNTS_CALLS);
    bool has_totals = flat->ranking.grouping.of_frame && !is_calls;
    table_add_column(table, "self", COLUMN_NUMBER);
    table_add_column(table, "self%", COLUMN_NUMBER);
    table_add_column(table, "sum%", COLUMN_OPTIONAL);
    table_add_column(table, "total", COLUMN_OPTIONAL);
    table_add_column(table, "total%", COLUMN_NUMBER);
    table_add_column(table, "calls", COLUMN_NUMBER);
    table_add_column(table, grouping_title(report->options.key), COLUMN_NAME);
    table_add_column(table, kind == BY_FUNCTION || kind == BY_HOLDER ? "module" : "function",
                     COLUMN_REMARK);
    int64_t sum = 0;
    for (size_t i = 0; i < flat->shown; i++) {
        const struct row *row = &flat->ranking.rows.items[i];
        sum += row->cost.self;
        table_add(table, STYLE_PLAIN,
                  row->cost.self ? units_value(row->cost.self, report->unit).text : "0");
        if (row->cost.self)
            report_add_share(report, table, STYLE_PLAIN, row->cost.self);
        else
            table_add(table, STYLE_PLAIN, "0.0%");
        table_add_format(table, STYLE_DIM, "%.1f%%", units_percent(sum, report->whole));
        report_add_value(report, table, STYLE_PLAIN, has_totals ? row->cost.total : 0);
        table_add_number(table, STYLE_PLAIN, has_totals, "%.1f%%",
                         units_percent(row->cost.total, report->whole));
        report_add_calls(report, table, STYLE_PLAIN,
                         is_calls || kind == BY_LINE ? 0 : row->cost.calls);
        report_add_name(report, table, STYLE_PLAIN, row, false, false);
        add_remark(flat, i);
        add_details(flat, row);
    }
}

/* To the nanosecond, since many calls take only a few. */
static void add_per_call(struct table *table, int64_t ns, int64_t calls)
{
    table_add_number(table, STYLE_PLAIN, calls != 0, "%.6f",
                     calls ? (double)ns / (double)calls / NS_PER_MS : 0);
}

/* The table of gprof, and of Ruby's profilers after it. */
static void fill_classic_table(struct flat *flat)
{
    static const struct column columns[] = {
        { "% time", COLUMN_NUMBER },
        { "seconds", COLUMN_OPTIONAL, "cumulative" },
        { "seconds", COLUMN_NUMBER, "self" },
        { "calls", COLUMN_NUMBER },
        { "ms/call", COLUMN_NUMBER, "self" },
        { "ms/call", COLUMN_NUMBER, "total" },
        { "name", COLUMN_NAME },
    };
    struct table *table = &flat->table;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        VECTOR_PUSH(&table->columns, columns[i]);
    int64_t sum = 0;
    for (size_t i = 0; i < flat->shown; i++) {
        const struct row *row = &flat->ranking.rows.items[i];
        struct cost cost = row->cost;
        sum += cost.self;
        table_add_format(table, STYLE_PLAIN, "%.2f", units_percent(cost.self, flat->report->whole));
        table_add_format(table, STYLE_DIM, "%.3f", (double)sum / NS_PER_SECOND);
        table_add_format(table, STYLE_PLAIN, "%.3f", (double)cost.self / NS_PER_SECOND);
        table_add_format(table, STYLE_PLAIN, "%" PRId64, cost.calls);
        add_per_call(table, cost.self, cost.calls);
        add_per_call(table, cost.total, cost.calls);
        report_add_name(flat->report, table, STYLE_PLAIN, row, false, cost.is_recursive);
    }
}

static bool is_classic(const struct report *report)
{
    return report->options.key.kind == BY_FUNCTION && metrics_find_calls(report->profile) >= 0 &&
           strcmp(metrics_name(report->profile, report->profile->default_metric), "time") == 0 &&
           strcmp(report->unit, UNIT_NANOSECONDS) == 0;
}

static void print_rest(const struct flat *flat)
{
    size_t count = flat->ranking.rows.count;
    int64_t rest = 0;
    for (size_t i = flat->shown; i < count; i++)
        rest += flat->ranking.rows.items[i].cost.self;
    if (count == 0)
        terminal_say(flat->report->terminal, STYLE_PLAIN,
                     flat->report->options.key.kind == BY_HOLDER
                         ? "No thread was seen waiting for a lock."
                         : "Nothing was measured.");
    else if (flat->shown < count && !flat->report->options.is_brief)
        terminal_say(flat->report->terminal, STYLE_DIM, "%s more %s %.1f%%; %s shows all",
                     units_count((int64_t)(count - flat->shown)).text,
                     count - flat->shown == 1 ? "row has" : "rows have",
                     units_percent(rest, flat->report->whole), flat->report->options.limit_hint);
}

static void drop_other_time(struct ranking *ranking)
{
    size_t kept = 0;
    VECTOR_EACH(&ranking->rows, row) {
        if (row->group)
            ranking->rows.items[kept++] = *row;
    }
    ranking->rows.count = kept;
}

void report_flat(const struct report *report)
{
    struct flat flat = {
        .report = report,
        .ranking = ranking_create(report->profile, report->options.key, report->options.order),
    };
    if (report->options.key.kind == BY_HOLDER)
        drop_other_time(&flat.ranking);
    bool has_lines = report->options.key.kind == BY_CLASS && flat.ranking.grouping.of_sample;
    flat.shown =
        report_limit(report, flat.ranking.rows.count, has_lines ? USUAL_CLASSES : USUAL_ROWS);
    /* A summary leaves out the rows that have no self cost. */
    while (report->options.is_brief && flat.shown > 1 &&
           !flat.ranking.rows.items[flat.shown - 1].cost.self)
        flat.shown--;
    find_details(&flat);
    if (report->options.is_json) {
        print_json(&flat);
    } else {
        report_print_heading(report);
        (is_classic(report) ? fill_classic_table : fill_table)(&flat);
        table_print(&flat.table, report->terminal);
        print_rest(&flat);
    }
    relations_free(&flat.details);
    ranking_free(&flat.ranking);
}
