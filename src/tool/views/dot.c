#include "tool/views/dot.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/relations.h"
#include "tool/formats/timeline.h"
#include "tool/util/escape.h"
#include "tool/util/units.h"

/* Beyond these, Graphviz takes minutes and nobody can read the result. */
enum { MOST_NODES = 80, MOST_EDGES = 240, LINE_CHARACTERS = 40, MOST_CHARACTERS = 200 };

struct graph {
    const struct profile *profile;
    struct buffer *output;
    const char *unit;
    struct ranking ranking;
    bool *is_drawn; /* by group */
    size_t node_count;
};

/* Graphviz reads escapes such as \N, and HTML entities, inside a quoted string too. */
static void add_text(struct buffer *output, const char *text, size_t line_characters)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, text);
    size_t count = 0;
    size_t column = 0;
    for (const char *next = buffer_string(&plain); *next; next++) {
        bool starts_character = (*next & 0xc0) != 0x80;
        if (starts_character && count++ == MOST_CHARACTERS) {
            buffer_add_string(output, "...");
            break;
        }
        if (starts_character && column++ >= line_characters && strchr(" :#.", next[-1]) &&
            *next != ':') {
            buffer_add_string(output, "\\n");
            column = 0;
        }
        if (*next == '"' || *next == '\\')
            buffer_add_byte(output, '\\');
        buffer_add_byte(output, *next);
        buffer_add_string(output, *next == '&' ? "amp;" : "");
    }
    buffer_free(&plain);
}

static double share_of(const struct graph *graph, int64_t value)
{
    return fmin(fabs(units_percent(value, graph->ranking.whole)) / 100, 1);
}

static void add_amount(const struct graph *graph, const char *before, int64_t value)
{
    buffer_format(graph->output, "%s%s (%.1f%%)", before, units_value(value, graph->unit).text,
                  units_percent(value, graph->ranking.whole));
}

/* Size and colour follow a function's own cost. */
static void add_node(const struct graph *graph, const struct row *row)
{
    double heat = sqrt(share_of(graph, row->cost.self));
    buffer_format(graph->output, "  n%" PRIu32 " [label=\"", row->group);
    add_text(graph->output, row->name, LINE_CHARACTERS);
    if (row->cost.self)
        add_amount(graph, "\\nself ", row->cost.self);
    if (row->cost.total != row->cost.self)
        add_amount(graph, "\\ntotal ", row->cost.total);
    buffer_format(graph->output,
                  "\", tooltip=\"self %" PRId64 ", total %" PRId64
                  "\", fontsize=%.0f, fillcolor=\"%.3f %.3f 1\"];\n",
                  row->cost.self, row->cost.total, 10 + 14 * heat, 0.12 - 0.11 * heat,
                  0.04 + 0.6 * heat);
}

/* Thickness follows the cost that goes through a call. */
static void add_edge(const struct graph *graph, const struct relation *call)
{
    struct cost cost = call->other.cost;
    double share = share_of(graph, cost.total);
    buffer_format(graph->output, "  n%" PRIu32 " -> n%" PRIu32 " [label=\" %s", call->subject,
                  call->other.group, units_value(cost.total, graph->unit).text);
    if (cost.calls)
        buffer_format(graph->output, "\\n %s\u00d7", units_count(cost.calls).text);
    buffer_format(graph->output, "\", penwidth=%.1f, weight=%.0f];\n", 0.6 + 4 * share,
                  1 + 99 * share);
}

static int heaviest_first(const void *left, const void *right)
{
    return ranking_compare_totals(&((const struct relation *)left)->other,
                                  &((const struct relation *)right)->other);
}

static void add_edges(const struct graph *graph)
{
    struct relations calls =
        relations_of_callees(graph->profile, &graph->ranking.grouping, graph->is_drawn);
    VECTOR_SORT(&calls.list, heaviest_first);
    size_t count = 0;
    VECTOR_EACH(&calls.list, call) {
        if (graph->is_drawn[call->other.group] && count++ < MOST_EDGES)
            add_edge(graph, call);
    }
    relations_free(&calls);
}

static void add_heading(const struct graph *graph)
{
    struct buffer *output = graph->output;
    buffer_add_string(output, "digraph profile {\n  graph [fontname=\"Helvetica\", labelloc=t, "
                              "labeljust=l, pad=0.3, label=\"");
    add_text(output, timeline_title(graph->profile), MOST_CHARACTERS);
    buffer_add_string(output, "\\l");
    add_text(output, metrics_name(graph->profile, graph->profile->default_metric), MOST_CHARACTERS);
    buffer_format(output, ": %s, in %s functions",
                  units_value(graph->ranking.whole, graph->unit).text,
                  units_count((int64_t)graph->ranking.rows.count).text);
    if (graph->node_count < graph->ranking.rows.count)
        buffer_format(output, ", of which the %zu with the highest totals are drawn",
                      graph->node_count);
    buffer_format(output, "\\l \\l\", tooltip=\"total %" PRId64 "\"];\n", graph->ranking.whole);
    buffer_add_string(
        output, "  node [fontname=\"Helvetica\", shape=box, style=\"filled,rounded\", "
                "color=\"#a8a29e\"];\n"
                "  edge [fontname=\"Helvetica\", fontsize=9, color=\"#78716c\", arrowsize=0.7];\n");
}

void dot_write(const struct profile *profile, const struct export_options *options,
               struct buffer *output)
{
    (void)options;
    struct graph graph = {
        .profile = profile,
        .output = output,
        .unit = metrics_unit(profile, profile->default_metric),
        .ranking = ranking_create(profile, (struct grouping_key){ BY_FUNCTION }, RANK_BY_TOTAL),
    };
    graph.is_drawn = memory_allocate(graph.ranking.grouping.groups.count, sizeof *graph.is_drawn);
    graph.node_count = LESSER(graph.ranking.rows.count, MOST_NODES);
    add_heading(&graph);
    for (size_t i = 0; i < graph.node_count; i++) {
        graph.is_drawn[graph.ranking.rows.items[i].group] = true;
        add_node(&graph, &graph.ranking.rows.items[i]);
    }
    add_edges(&graph);
    buffer_add_string(output, "}\n");
    free(graph.is_drawn);
    ranking_free(&graph.ranking);
}
