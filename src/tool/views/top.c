#include "tool/views/top.h"

#include <string.h>

#include "tool/analysis/inlining.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/pattern.h"
#include "tool/model/facts.h"
#include "tool/util/escape.h"
#include "tool/util/units.h"
#include "tool/views/report_parts.h"

enum { PLAIN_FUNCTIONS = 15, PLAIN_LINES = 10 };

void top_print_heading(const struct terminal *terminal, const struct profile *profile)
{
    size_t metric = profile->default_metric;
    const char *name = metrics_name(profile, metric);
    int64_t whole = profile_total(profile, metric);
    int64_t wall_ns = facts_number(profile, FACT_WALL, 0);
    struct buffer text = { 0 };
    buffer_format(&text, "last %s: %s %s", units_time(wall_ns).text,
                  units_value(whole, metrics_unit(profile, metric)).text, name);
    if (strcmp(name, "cpu") == 0)
        buffer_format(&text, " (%.0f%% of a core)", units_percent(whole, wall_ns));
    int64_t samples = metrics_count_samples(profile, metric);
    if (samples)
        buffer_format(&text, " in %s sample%s", units_count(samples).text, samples == 1 ? "" : "s");
    const char *command = facts_text(profile, FACT_COMMAND);
    size_t room =
        terminal->columns ? terminal->columns - LESSER(terminal->columns, text.size + 2) : SIZE_MAX;
    if (command && room > strlen("a...z")) {
        struct buffer plain = { 0 };
        escape_plain(&plain, command);
        buffer_add_string(&text, "  ");
        terminal_fit(terminal, &text, buffer_string(&plain), room);
        buffer_free(&plain);
    }
    fprintf(terminal->stream, "%s\n", buffer_string(&text));
    buffer_free(&text);
}

static uint32_t *lines_of_stacks(const struct profile *profile, const struct grouping *lines)
{
    uint32_t *line_of = memory_allocate(profile->stacks.count, sizeof *line_of);
    bool *is_interpreted = memory_allocate(profile->stacks.count, sizeof *is_interpreted);
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        bool is_own = profile_leaf_function(profile, id)->kind == FUNCTION_INTERPRETED;
        is_interpreted[id] = is_own || is_interpreted[stack->parent];
        bool counts = profile_leaf(profile, id)->line && is_own == is_interpreted[id];
        line_of[id] = counts ? lines->of_frame[stack->frame] : line_of[stack->parent];
    }
    free(is_interpreted);
    return line_of;
}

struct ranking top_rank(const struct profile *profile, enum grouping_kind kind,
                        enum ranking_order order)
{
    struct grouping_key key = { kind };
    if (kind != BY_LINE)
        return ranking_create(profile, key, order);
    struct grouping lines = grouping_create(profile, key);
    uint32_t *line_of = lines_of_stacks(profile, &lines);
    struct cost *costs =
        tally_stacks(profile, line_of, lines.groups.count, profile->default_metric);
    struct ranking ranking = ranking_of_costs(lines, costs, order);
    free(costs);
    free(line_of);
    return ranking;
}

bool top_filter_rows(struct ranking *ranking, const struct profile *profile, const char *pattern,
                     struct error *error)
{
    regex_t regex;
    if (!pattern_compile(&regex, profile, pattern, "the filter", error))
        return false;
    size_t kept = 0;
    VECTOR_EACH(&ranking->rows, row) {
        const char *function =
            profile_string(profile, profile->functions.items[row->function].name);
        if (pattern_matches(&regex, row->name) || (*function && pattern_matches(&regex, function)))
            ranking->rows.items[kept++] = *row;
    }
    ranking->rows.count = kept;
    regfree(&regex);
    return true;
}

void top_print_rows(const struct terminal *terminal, const struct profile *profile,
                    const struct ranking *ranking, size_t first, size_t count)
{
    uint8_t *inlining = inlining_of_functions(profile);
    struct report report = { .terminal = terminal,
                             .profile = profile,
                             .unit = metrics_unit(profile, profile->default_metric),
                             .options.key = ranking->grouping.key,
                             .whole = ranking->whole,
                             .inlining = inlining };
    bool is_by_function = ranking->grouping.key.kind == BY_FUNCTION;
    struct table table = { 0 };
    table_add_column(&table, "self", COLUMN_OPTIONAL);
    table_add_column(&table, "self%", COLUMN_NUMBER);
    table_add_column(&table, "total%", COLUMN_NUMBER);
    table_add_column(&table, grouping_title(ranking->grouping.key), COLUMN_NAME);
    table_add_column(&table, is_by_function ? "module" : "function", COLUMN_REMARK);
    for (size_t i = first; i < LESSER(first + count, ranking->rows.count); i++) {
        const struct row *row = &ranking->rows.items[i];
        const char *function = report_function_name(&report, row->function);
        report_add_value(&report, &table, STYLE_PLAIN, row->cost.self);
        report_add_share(&report, &table, STYLE_PLAIN, row->cost.self);
        table_add_number(&table, STYLE_PLAIN, ranking->grouping.of_frame, "%.1f%%",
                         units_percent(row->cost.total, ranking->whole));
        report_add_name(&report, &table, STYLE_PLAIN, row, false, false);
        table_add(&table, STYLE_DIM,
                  is_by_function          ? report_module_name(&report, row->function)
                  : function == row->name ? ""
                                          : function);
    }
    if (table.cells.count == 0)
        fputs("Nothing was measured, or nothing matches.\n", terminal->stream);
    table_print(&table, terminal);
    free(inlining);
}

static void print_table(const struct terminal *terminal, const struct profile *profile,
                        enum grouping_kind kind, enum ranking_order order, size_t count)
{
    struct ranking ranking = top_rank(profile, kind, order);
    fputc('\n', terminal->stream);
    top_print_rows(terminal, profile, &ranking, 0, count);
    ranking_free(&ranking);
}

void top_print_plain(const struct terminal *terminal, const struct profile *profile,
                     enum ranking_order order)
{
    top_print_heading(terminal, profile);
    if (profile_total(profile, profile->default_metric)) {
        print_table(terminal, profile, BY_FUNCTION, order, PLAIN_FUNCTIONS);
        print_table(terminal, profile, BY_LINE, order, PLAIN_LINES);
    }
    fputc('\n', terminal->stream);
}
