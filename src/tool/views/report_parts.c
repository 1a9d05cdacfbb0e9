#include "tool/views/report_parts.h"

#include <string.h>

#include "tool/analysis/inlining.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/short_names.h"
#include "tool/analysis/span_filters.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"
#include "tool/views/spans.h"

enum { HOT_PERCENT = 20, WARM_PERCENT = 5 };

size_t report_limit(const struct report *report, size_t count, size_t usual)
{
    int64_t limit = report->options.limit;
    if (limit == REPORT_DEFAULT_LIMIT && !report->options.is_json)
        return LESSER(count, usual);
    return limit > 0 ? LESSER(count, (size_t)limit) : count;
}

static void describe_whole(const struct report *report, struct buffer *text)
{
    const struct profile *profile = report->profile;
    size_t metric = profile->default_metric;
    buffer_format(text, "%s: %s", metrics_name(profile, metric),
                  units_value(report->whole, report->unit).text);
    if (report->options.key.kind == BY_HOLDER && report->options.shape == REPORT_FLAT) {
        buffer_format(text, " of waiting for locks, which is %.1f%% of the %s",
                      units_percent(report->whole, profile_total(profile, metric)),
                      units_value(profile_total(profile, metric), report->unit).text);
        return;
    }
    if (metrics_have(profile, metric, METRIC_ESTIMATED))
        buffer_add_string(text, " (an estimate, scaled up from samples)");
    int64_t count = metrics_count_samples(profile, metric);
    if (count && metrics_find_samples(profile, metric) != (int)metric)
        buffer_format(text, " in %s sample%s", units_count(count).text, count == 1 ? "" : "s");
    int64_t unfiltered = facts_number(profile, FACT_UNFILTERED_TOTAL, 0);
    if (unfiltered && unfiltered != report->whole)
        buffer_format(text, ", which is %.1f%% of the %s before filtering",
                      units_percent(report->whole, unfiltered),
                      units_value(unfiltered, report->unit).text);
}

void report_print_heading(const struct report *report)
{
    const struct profile *profile = report->profile;
    if (report->options.is_brief) {
        /* Only where the columns could be taken for CPU time, or have no unit. */
        const char *metric = metrics_name(profile, profile->default_metric);
        if (strcmp(metric, "cpu") != 0 && strcmp(metric, "time") != 0)
            terminal_say(report->terminal, STYLE_BOLD, "By %s%s:", metric,
                         facts_find(profile, FACT_SPANS_CHOSEN) ? ", inside spans" : "");
        return;
    }
    spans_view_print_chosen(report->terminal, profile);
    struct buffer text = { 0 };
    describe_whole(report, &text);
    terminal_say(report->terminal, STYLE_BOLD, "%s", buffer_string(&text));
    buffer_free(&text);
    int64_t tracing_ns = facts_number(report->profile, FACT_TRACING_COST, 0);
    if (tracing_ns && strcmp(report->unit, UNIT_NANOSECONDS) == 0)
        terminal_say(report->terminal, STYLE_PLAIN,
                     "The cost of tracing, %s, was taken out of these times.",
                     units_time(tracing_ns).text);
    if (report->profile->has_edges_only && report->options.key.kind <= BY_MODULE)
        terminal_say(report->terminal, STYLE_PLAIN, "This profile has calls but no stacks: %s.",
                     report->options.shape == REPORT_TREE
                         ? "each function is shown with its direct callees only"
                     : report->options.shape == REPORT_CALLERS
                         ? "each function is shown with its direct callers only"
                         : "totals that involve recursion are upper bounds");
    fputc('\n', report->terminal->stream);
}

void report_add_value(const struct report *report, struct table *table, enum style style,
                      int64_t value)
{
    table_add(table, style, value ? units_value(value, report->unit).text : "");
}

void report_add_share(const struct report *report, struct table *table, enum style style,
                      int64_t value)
{
    double percent = units_percent(value, report->whole);
    if (!style && percent >= WARM_PERCENT)
        style = percent >= HOT_PERCENT ? STYLE_RED : STYLE_YELLOW;
    table_add_number(table, style, value != 0, "%.1f%%", percent);
}

void report_add_calls(const struct report *report, struct table *table, enum style style,
                      int64_t calls)
{
    table_add(table, style, report->has_calls && calls ? units_count(calls).text : "");
}

static enum inlining inlining_of(const struct report *report, const struct row *row)
{
    return row->inlining ? row->inlining : report->inlining[row->function];
}

void report_add_name(const struct report *report, struct table *table, enum style style,
                     const struct row *row, bool with_function, bool is_recursive)
{
    static const char *const marks[] = { "", "", " (inlined)", " (partly inlined)" };
    const struct profile *profile = report->profile;
    size_t columns = report->terminal->columns;
    bool is_function = row->function && row->name == report_function_name(report, row->function);
    struct buffer text = { 0 };
    bool is_long = !is_function && columns && terminal_width(row->name) > columns / 2;
    bool is_shortened = is_long && (report->options.key.kind == BY_PROCESS
                                        ? short_names_add_command(&text, row->name)
                                        : short_names_add_package_path(&text, profile, row->name));
    if (!is_function && !is_shortened)
        buffer_add_string(&text, row->name);
    if (is_function || (with_function && row->function)) {
        buffer_add_string(&text, is_function ? "" : " in ");
        short_names_add_function(&text, profile, row->function);
        buffer_add_string(&text, marks[inlining_of(report, row)]);
    }
    table_add_format(table, style, "%s%s", buffer_string(&text),
                     is_recursive ? " (recursive)" : "");
    buffer_free(&text);
}

const char *report_function_name(const struct report *report, function_id function)
{
    return profile_string(report->profile, report->profile->functions.items[function].name);
}

const char *report_module_name(const struct report *report, function_id function)
{
    const struct profile *profile = report->profile;
    return profile_string(profile,
                          profile->modules.items[profile->functions.items[function].module].name);
}

void report_open_json(const struct report *report, struct buffer *json)
{
    const struct profile *profile = report->profile;
    json_open_object(json, NULL);
    json_add_text(json, "metric", metrics_name(profile, profile->default_metric));
    json_add_text(json, "unit", report->unit);
    json_add_integer(json, "total", report->whole);
    if (facts_find(profile, FACT_UNFILTERED_TOTAL))
        json_add_integer(json, "unfiltered_total", facts_number(profile, FACT_UNFILTERED_TOTAL, 0));
    json_add_bool(json, "estimated",
                  metrics_have(profile, profile->default_metric, METRIC_ESTIMATED));
    spans_view_add_chosen_json(json, profile);
    json_add_text(json, "by", grouping_title(report->options.key));
    json_open_array(json, "rows");
}

void report_open_json_row(const struct report *report, struct buffer *json, const struct row *row)
{
    json_open_object(json, NULL);
    json_add_text(json, "name", row->name);
    json_add_integer(json, "self", row->cost.self);
    json_add_integer(json, "total", row->cost.total);
    if (report->has_calls)
        json_add_integer(json, "calls", row->cost.calls);
    const struct function *function = &report->profile->functions.items[row->function];
    const char *name = report_function_name(report, row->function);
    if (row->function && strcmp(name, row->name) != 0)
        json_add_text(json, "function", name);
    else if (row->function && row->cost.is_recursive)
        json_add_bool(json, "recursive", true);
    if (inlining_of(report, row) & INLINING_ALWAYS)
        json_add_bool(
            json, inlining_of(report, row) == INLINING_ALWAYS ? "inlined" : "partly_inlined", true);
    if (function->module)
        json_add_text(json, "module", report_module_name(report, row->function));
    if (function->file)
        json_add_text(json, "file", profile_string(report->profile, function->file));
    if (function->file && function->first_line)
        json_add_integer(json, "first_line", function->first_line);
}

void report_add_json_relations(const struct report *report, struct buffer *json, const char *key,
                               const struct relations *relations, uint32_t subject)
{
    size_t count;
    const struct relation *first = relations_find(relations, subject, &count);
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++) {
        report_open_json_row(report, json, &first[i].other);
        if (first[i].callee)
            json_add_text(json, "callee", first[i].callee);
        json_close_object(json);
    }
    json_close_array(json);
}

void report_close_json(const struct report *report, struct buffer *json)
{
    json_close_array(json);
    json_close_object(json);
    json_print(json, report->terminal->stream);
}
