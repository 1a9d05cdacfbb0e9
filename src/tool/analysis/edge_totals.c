#include "tool/analysis/edge_totals.h"

#include "tool/analysis/metrics.h"

/* Arcs are numbered from 1, as the profile's edges plus one. */
struct arc {
    uint32_t from;
    uint32_t to;
    uint32_t next; /* from the same vertex */
};

struct vertex {
    uint32_t next_arc;
    uint32_t order; /* of the visit, from 1 */
    uint32_t lowest;
    uint32_t came_from;
    uint32_t cycle; /* the vertex that stands for its strongly connected component */
    int64_t cycle_total;
};

/* Tarjan's algorithm, without recursion. Vertex 0 takes no part. */
static void find_cycles(struct vertex *vertices, size_t count, const struct arc *arcs)
{
    uint32_t *unplaced = memory_allocate(count, sizeof *unplaced);
    size_t unplaced_count = 0;
    uint32_t visits = 0;
    for (uint32_t start = 1; start < count; start++) {
        for (uint32_t at = vertices[start].order ? 0 : start; at;) {
            struct vertex *vertex = &vertices[at];
            if (!vertex->order) {
                vertex->order = vertex->lowest = ++visits;
                unplaced[unplaced_count++] = at;
            }
            if (!vertex->next_arc) {
                while (vertex->lowest == vertex->order && !vertex->cycle)
                    vertices[unplaced[--unplaced_count]].cycle = at;
                at = vertex->came_from;
                continue;
            }
            /* An arc to a new vertex is looked at again on the way back. */
            uint32_t to = arcs[vertex->next_arc].to;
            if (to && !vertices[to].order) {
                vertices[to].came_from = at;
                at = to;
                continue;
            }
            if (to && !vertices[to].cycle)
                vertex->lowest = LESSER(vertex->lowest, vertices[to].lowest);
            vertex->next_arc = arcs[vertex->next_arc].next;
        }
    }
    free(unplaced);
}

static struct arc *link_arcs(const struct profile *profile, const struct grouping *grouping,
                             struct vertex *vertices)
{
    uint32_t *of_function = grouping_of_functions(profile, grouping);
    struct arc *arcs = memory_allocate(profile->edges.count + 1, sizeof *arcs);
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        uint32_t from = grouping->of_frame[edge->caller];
        arcs[i + 1] = (struct arc){ from, of_function[edge->callee], vertices[from].next_arc };
        vertices[from].next_arc = i + 1;
    }
    free(of_function);
    return arcs;
}

void edge_totals_add(const struct profile *profile, const struct grouping *grouping, size_t metric,
                     struct cost *costs)
{
    size_t count = grouping->groups.count;
    struct vertex *vertices = memory_allocate(count, sizeof *vertices);
    struct arc *arcs = link_arcs(profile, grouping, vertices);
    find_cycles(vertices, count, arcs);
    for (size_t i = 1; i < count; i++)
        vertices[vertices[i].cycle].cycle_total += costs[i].self;

    bool has_calls_metric = metrics_find_calls(profile) >= 0;
    bool is_summed = !metrics_have(profile, metric, METRIC_COUNTS_CALLS);
    for (size_t i = 0; i < profile->edges.count; i++) {
        struct arc arc = arcs[i + 1];
        int64_t value = is_summed && arc.from ? profile_edge_values(profile, i)[metric] : 0;
        if (!has_calls_metric && arc.to)
            costs[arc.to].calls += (uint64_t)profile->edges.items[i].calls;
        if (arc.from != arc.to)
            costs[arc.from].total += value;
        if (vertices[arc.from].cycle == vertices[arc.to].cycle)
            costs[arc.from].is_recursive = true;
        else
            vertices[vertices[arc.from].cycle].cycle_total += value;
    }
    int64_t whole = profile_total(profile, metric);
    for (size_t i = 1; i < count; i++) {
        int64_t most = LESSER(whole, vertices[vertices[i].cycle].cycle_total);
        costs[i].total = GREATER(costs[i].self, LESSER(costs[i].total, most));
    }
    free(arcs);
    free(vertices);
}
