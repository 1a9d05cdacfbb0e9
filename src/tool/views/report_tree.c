/* The trees of callees and of callers. */
#include <string.h>

#include "tool/analysis/call_tree.h"
#include "tool/util/units.h"
#include "tool/views/report_parts.h"

enum {
    USUAL_ROWS = 60,
    /* Of a long chain with no branches and no self cost, the default report keeps only the ends. */
    CHAIN_END_ROWS = 6,
    WAY_OUT_ROWS = 4,
    MOST_INDENT = 100,
};

/* The default report takes the first of these that keeps it short. */
static const double least_shares[] = { 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2 };

struct line {
    uint32_t node;
    uint32_t depth;   /* from 0 */
    uint32_t skipped; /* it stands for this many rows of a chain, and not for its node */
    bool has_siblings;
    bool is_last;
};

struct outline {
    const struct report *report;
    struct call_tree tree;
    int64_t least; /* lighter nodes are left out */
    VECTOR(struct line) lines;
};

static const struct call_node *node_at(const struct outline *outline, uint32_t node)
{
    return &outline->tree.nodes.items[node];
}

/* `node`, or 0 if it is not shown. Siblings are heaviest first, so none after it is either. */
static uint32_t if_shown(const struct outline *outline, uint32_t node)
{
    const struct cost *cost = &node_at(outline, node)->row.cost;
    bool is_anything = cost->total || cost->calls ||
                       (outline->report->has_calls && node_at(outline, node)->first_child);
    return llabs(cost->total) >= outline->least && is_anything ? node : 0;
}

static void list_nodes(struct outline *outline)
{
    outline->lines.count = 0;
    uint32_t depth = 0;
    for (uint32_t node = if_shown(outline, node_at(outline, 0)->first_child); node;) {
        const struct call_node *at = node_at(outline, node);
        bool is_last = !if_shown(outline, at->next_sibling);
        bool is_first = node_at(outline, at->parent)->first_child == node;
        VECTOR_PUSH(&outline->lines,
                    (struct line){ node, depth, 0, !is_first || !is_last, is_last });
        uint32_t next = if_shown(outline, at->first_child);
        for (depth++; !next && node; node = node_at(outline, node)->parent, depth--)
            next = if_shown(outline, node_at(outline, node)->next_sibling);
        node = next;
    }
}

static bool continues_chain(const struct outline *outline, size_t index)
{
    const struct line *line = &outline->lines.items[index];
    return line->depth > 0 && !line->has_siblings &&
           llabs(node_at(outline, line->node)->row.cost.self) < outline->least;
}

static void shorten_chains(struct outline *outline)
{
    struct line *lines = outline->lines.items;
    size_t count = outline->lines.count;
    size_t kept = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && continues_chain(outline, end);)
            end++;
        /* The chain of callers up to main is of little use once it stops branching. */
        bool is_way_out = outline->report->options.shape == REPORT_CALLERS &&
                          (end == count || lines[end].depth <= lines[end - 1].depth);
        size_t head = is_way_out ? WAY_OUT_ROWS : CHAIN_END_ROWS;
        size_t tail = is_way_out ? 0 : CHAIN_END_ROWS;
        for (size_t i = first; i < end; i++, kept++) {
            lines[kept] = lines[i];
            if (i == first + head && end - i > tail + 1) {
                lines[kept].skipped = end - i - tail;
                i += lines[kept].skipped - 1;
            }
        }
    }
    outline->lines.count = kept;
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

static void choose_heaviest(struct outline *outline, size_t limit)
{
    size_t count = outline->tree.nodes.count - 1;
    int64_t *weights = memory_allocate(count, sizeof *weights);
    for (size_t i = 0; i < count; i++)
        weights[i] = llabs(node_at(outline, i + 1)->row.cost.total);
    qsort(weights, count, sizeof *weights, compare_weights);
    outline->least = weights[limit - 1];
    size_t ties = 0;
    while (ties < limit && weights[limit - 1 - ties] == outline->least)
        ties++;
    free(weights);
    list_nodes(outline);
    /* The nodes that tie for the last places get them in the order of the listing. */
    size_t kept = 0;
    VECTOR_EACH(&outline->lines, line) {
        bool is_tied = llabs(node_at(outline, line->node)->row.cost.total) == outline->least;
        if (!is_tied || ties > 0)
            outline->lines.items[kept++] = *line;
        ties -= is_tied && ties > 0;
    }
    outline->lines.count = kept;
}

static bool is_short(const struct report *report)
{
    return report->options.limit == REPORT_DEFAULT_LIMIT && !report->options.is_json;
}

/* Returns the share under which nodes were left out of a short report. */
static double choose_lines(struct outline *outline)
{
    const struct report *report = outline->report;
    size_t count = outline->tree.nodes.count - 1;
    if (!is_short(report) || (count <= USUAL_ROWS && !outline->tree.lacks_light_roots)) {
        size_t limit = is_short(report) ? count : report_limit(report, count, 0);
        if (limit < count)
            choose_heaviest(outline, limit);
        else
            list_nodes(outline);
        return 0;
    }
    for (size_t i = 0;; i++) {
        outline->least = (int64_t)(least_shares[i] * (double)llabs(report->whole)) + 1;
        list_nodes(outline);
        bool is_whole = outline->lines.count == count && !outline->tree.lacks_light_roots;
        if (outline->lines.count > USUAL_ROWS)
            shorten_chains(outline);
        if (outline->lines.count <= USUAL_ROWS || i + 1 == COUNT_OF(least_shares))
            return is_whole ? 0 : least_shares[i];
    }
}

static void print_json(const struct outline *outline)
{
    struct buffer json = { 0 };
    report_open_json(outline->report, &json);
    VECTOR_EACH(&outline->lines, line) {
        report_open_json_row(outline->report, &json, &node_at(outline, line->node)->row);
        json_add_integer(&json, "depth", line->depth);
        json_close_object(&json);
    }
    report_close_json(outline->report, &json);
}

/* What stands to the left of the names: one letter a column, and where each depth's children start.
 */
struct margin {
    struct buffer letters;
    VECTOR(size_t) ends;
};

/* An only child is indented by one column, so that deep stacks stay on the screen. */
static void extend_margin(struct margin *margin, const struct line *line)
{
    VECTOR_EXTEND(&margin->ends, line->depth + line->skipped + 1);
    size_t size = line->depth ? margin->ends.items[line->depth - 1] : 0;
    buffer_resize(&margin->letters, size);
    for (size_t i = size - LESSER(size, 2); i < size; i++) {
        char *letter = &margin->letters.bytes[i];
        *letter = *letter == '+' || *letter == '|' ? '|' : ' ';
    }
    if (line->depth)
        buffer_add_string(&margin->letters, !line->has_siblings ? " "
                                            : line->is_last     ? "` "
                                                                : "+ ");
    margin->ends.items[line->depth + (line->skipped ? line->skipped - 1 : 0)] =
        margin->letters.size;
}

/* A margin that is too wide starts again from the left, after the depth. */
static void draw_margin(const struct terminal *terminal, const struct margin *margin,
                        uint32_t depth, struct buffer *lead)
{
    size_t room = terminal->columns ? GREATER(terminal->columns / 4, 8) : MOST_INDENT;
    size_t size = margin->letters.size;
    size_t first = size <= room ? 0 : (size - room / 2) / (room / 2) * (room / 2);
    buffer_resize(lead, 0);
    if (first)
        buffer_format(lead, "%-4u", depth);
    for (size_t i = first; i < size; i++) {
        char letter = margin->letters.bytes[i];
        if (letter == ' ' || !terminal->has_unicode)
            buffer_add_byte(lead, letter);
        else
            buffer_add_string(lead, letter == '|' ? "│" : letter == '+' ? "├" : "└");
    }
}

static void add_line(const struct outline *outline, struct table *table, const struct line *line)
{
    const struct report *report = outline->report;
    const struct row *row = &node_at(outline, line->node)->row;
    struct cost cost = line->skipped ? (struct cost){ 0 } : row->cost;
    report_add_value(report, table, STYLE_PLAIN, cost.total);
    table_add_number(table, STYLE_PLAIN, !line->skipped, "%.1f%%",
                     units_percent(cost.total, report->whole));
    report_add_share(report, table, STYLE_PLAIN, cost.self);
    report_add_calls(report, table, STYLE_PLAIN, cost.calls);
    if (line->skipped)
        table_add_format(table, STYLE_DIM, "(%s more frames)", units_count(line->skipped).text);
    else
        report_add_name(report, table, STYLE_PLAIN, row, true, cost.is_recursive);
}

static void print_text(const struct outline *outline, double least_share)
{
    const struct report *report = outline->report;
    struct table table = { 0 };
    table_add_column(&table, "total", COLUMN_OPTIONAL);
    table_add_column(&table, "total%", COLUMN_NUMBER);
    table_add_column(&table, "self%", COLUMN_NUMBER);
    table_add_column(&table, "calls", COLUMN_NUMBER);
    char *title = memory_format("%s, then %s", grouping_title(report->options.key),
                                report->options.shape == REPORT_TREE ? "callees" : "callers");
    table_add_column(&table, title, COLUMN_NAME);
    free(title);
    struct margin margin = { 0 };
    struct buffer lead = { 0 };
    VECTOR_EACH(&outline->lines, line) {
        add_line(outline, &table, line);
        extend_margin(&margin, line);
        draw_margin(report->terminal, &margin, line->depth, &lead);
        table_lead(&table, buffer_string(&lead));
    }
    report_print_heading(report);
    table_print(&table, report->terminal);
    if (least_share > 0)
        terminal_say(report->terminal, STYLE_DIM,
                     "Branches of up to %g%% are left out; %s shows all", 100 * least_share,
                     report->options.limit_hint);
    buffer_free(&lead);
    buffer_free(&margin.letters);
    VECTOR_FREE(&margin.ends);
}

void report_tree(const struct report *report)
{
    struct outline outline = { .report = report };
    bool skips_startup = !report->options.shows_startup;
    if (report->options.shape == REPORT_TREE)
        outline.tree = call_tree_of_callees(report->profile, report->options.key, skips_startup);
    else
        outline.tree = call_tree_of_callers(report->profile, report->options.key, skips_startup,
                                            is_short(report) ? least_shares[0] : 0);
    double least_share = choose_lines(&outline);
    if (report->options.is_json)
        print_json(&outline);
    else
        print_text(&outline, least_share);
    VECTOR_FREE(&outline.lines);
    call_tree_free(&outline.tree);
}
