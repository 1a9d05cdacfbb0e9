/* Each matching function with its callers, its callees and the interpreted lines that lead to it.
 */
#include <string.h>

#include "tool/analysis/pattern.h"
#include "tool/model/language.h"
#include "tool/util/units.h"
#include "tool/views/report_parts.h"

enum { USUAL_FUNCTIONS = 5, USUAL_NEIGHBOURS = 10 };

enum side { SIDE_CALLERS, SIDE_CALLEES, SIDE_LINES, SIDE_COUNT };

static const struct {
    const char *title;
    struct relations (*find)(const struct profile *, const struct grouping *, const bool *);
} sides[SIDE_COUNT] = {
    [SIDE_CALLERS] = { "callers", relations_of_callers },
    [SIDE_CALLEES] = { "callees", relations_of_callees },
    [SIDE_LINES] = { "lines that lead to it", relations_of_interpreted_lines },
};

static void add_title_row(struct table *table, enum style style, const char *lead,
                          const char *title)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        bool is_name = table->columns.items[i].kind == COLUMN_NAME;
        table_add(table, style, is_name ? title : "");
        table_lead(table, is_name ? lead : "");
    }
}

static void add_side(const struct report *report, struct table *table, const struct row *row,
                     const struct relations *relations, enum side side)
{
    size_t count;
    const struct relation *first = relations_find(relations, row->group, &count);
    size_t shown =
        report->options.limit == REPORT_EVERY_ROW ? count : LESSER(count, USUAL_NEIGHBOURS);
    char *title =
        side == SIDE_LINES
            ? memory_format("%s %s", language_of_profile(report->profile)->name, sides[side].title)
            : memory_format("%s", sides[side].title);
    if (count > 0)
        add_title_row(table, STYLE_CYAN, "  ", title);
    free(title);
    for (size_t i = 0; i < shown; i++) {
        const struct row *other = &first[i].other;
        report_add_value(report, table, STYLE_PLAIN, other->cost.total);
        table_add_format(table, STYLE_PLAIN, "%.1f%%",
                         units_percent(other->cost.total, report->whole));
        table_add_format(table, STYLE_PLAIN, "%.1f%%",
                         units_percent(other->cost.total, row->cost.total));
        report_add_calls(report, table, STYLE_PLAIN, other->cost.calls);
        bool is_itself = side != SIDE_LINES && other->group == row->group;
        report_add_name(report, table, STYLE_PLAIN, other, false, is_itself);
        table_lead(table, "    ");
        table_add(table, STYLE_DIM,
                  (side == SIDE_LINES ? report_function_name
                                      : report_module_name)(report, other->function));
    }
    if (shown < count) {
        char *rest =
            memory_format("%zu more; %s shows all", count - shown, report->options.limit_hint);
        add_title_row(table, STYLE_DIM, "    ", rest);
        free(rest);
    }
}

static void print_function(const struct report *report, const struct row *row,
                           const struct relations *relations)
{
    struct table table = { 0 };
    table_add_column(&table, "total", COLUMN_NUMBER);
    table_add_column(&table, "total%", COLUMN_NUMBER);
    table_add_column(&table, "of it", COLUMN_OPTIONAL);
    table_add_column(&table, "calls", COLUMN_NUMBER);
    table_add_column(&table, "function", COLUMN_NAME);
    table_add_column(&table, "", COLUMN_REMARK);
    report_add_value(report, &table, STYLE_BOLD, row->cost.total);
    report_add_share(report, &table, STYLE_BOLD, row->cost.total);
    table_add(&table, STYLE_PLAIN, "");
    report_add_calls(report, &table, STYLE_BOLD, row->cost.calls);
    report_add_name(report, &table, STYLE_BOLD, row, false, false);
    table_add(&table, STYLE_DIM, report_module_name(report, row->function));

    table_add(&table, STYLE_PLAIN, units_value(row->cost.self, report->unit).text);
    table_add_format(&table, STYLE_PLAIN, "%.1f%%", units_percent(row->cost.self, report->whole));
    table_add_format(&table, STYLE_PLAIN, "%.1f%%", units_percent(row->cost.self, row->cost.total));
    table_add(&table, STYLE_PLAIN, "");
    table_add(&table, STYLE_CYAN, "self");
    table_lead(&table, "  ");
    table_add(&table, STYLE_PLAIN, "");
    for (enum side side = 0; side < SIDE_COUNT; side++)
        add_side(report, &table, row, &relations[side], side);
    table_print(&table, report->terminal);
}

static void print_text(const struct report *report, const struct ranking *matches, size_t shown,
                       const struct relations *relations)
{
    report_print_heading(report);
    for (size_t i = 0; i < shown; i++) {
        if (i > 0)
            fputc('\n', report->terminal->stream);
        print_function(report, &matches->rows.items[i], relations);
    }
    if (shown < matches->rows.count)
        terminal_say(report->terminal, STYLE_DIM, "Lighter functions that match: %zu; %s shows all",
                     matches->rows.count - shown, report->options.limit_hint);
}

static void print_json(const struct report *report, const struct ranking *matches, size_t shown,
                       const struct relations *relations)
{
    struct buffer json = { 0 };
    report_open_json(report, &json);
    for (size_t i = 0; i < shown; i++) {
        const struct row *row = &matches->rows.items[i];
        report_open_json_row(report, &json, row);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            report_add_json_relations(report, &json,
                                      side == SIDE_LINES
                                          ? language_of_profile(report->profile)->lines_key
                                          : sides[side].title,
                                      &relations[side], row->group);
        json_close_object(&json);
    }
    report_close_json(report, &json);
}

static void print_matches(const struct report *report, const struct ranking *matches)
{
    size_t shown = report_limit(report, matches->rows.count, USUAL_FUNCTIONS);
    bool *is_wanted = memory_allocate(matches->grouping.groups.count, sizeof *is_wanted);
    for (size_t i = 0; i < shown; i++)
        is_wanted[matches->rows.items[i].group] = true;
    struct relations relations[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++)
        relations[side] = sides[side].find(report->profile, &matches->grouping, is_wanted);
    (report->options.is_json ? print_json : print_text)(report, matches, shown, relations);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        relations_free(&relations[side]);
    free(is_wanted);
}

/* The function that was asked for by name must not lose its place to those that contain the name.
 */
static void put_first(struct ranking *ranking, const char *name)
{
    struct row *rows = ranking->rows.items;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        struct row row = rows[i];
        if (strcmp(row.name, name) == 0) {
            memmove(rows + 1, rows, i * sizeof row);
            rows[0] = row;
            return;
        }
    }
}

bool report_peek(const struct report *report, struct error *error)
{
    bool *is_match =
        pattern_match_functions(report->profile, report->options.peek, "--peek", error);
    if (!is_match)
        return false;
    struct ranking ranking = ranking_create(report->profile, report->options.key, RANK_BY_TOTAL);
    size_t kept = 0;
    VECTOR_EACH(&ranking.rows, row) {
        if (is_match[row->function])
            ranking.rows.items[kept++] = *row;
    }
    ranking.rows.count = kept;
    put_first(&ranking, report->options.peek);
    if (kept > 0)
        print_matches(report, &ranking);
    ranking_free(&ranking);
    free(is_match);
    return kept > 0 || error_set(error,
                                 "no function that was measured matches \"%s\"; chiri report "
                                 "--frames all --limit 0 lists them all",
                                 report->options.peek);
}
