#include "tool/disasm/visits.h"

struct node {
    int64_t self;
    int64_t self_with_inlined;
    int64_t total;
    bool is_in_visit;     /* it is a visit, or is inlined into one */
    uint32_t visit_count; /* here and beneath */
    uint32_t next_visit;  /* the index that the next visit beneath it gets */
};

static struct node *sum_up(const struct profile *profile, function_id function, uint32_t metric)
{
    struct node *nodes = memory_allocate(profile->stacks.count, sizeof *nodes);
    for (size_t i = 0; i < profile->samples.count; i++)
        nodes[profile->samples.items[i].stack].self += profile_sample_values(profile, i)[metric];
    for (stack_id id = profile->stacks.count; id-- > 1;) {
        struct node *node = &nodes[id];
        struct node *parent = &nodes[profile->stacks.items[id].parent];
        node->self_with_inlined += node->self;
        node->total += node->self;
        node->visit_count += profile_leaf(profile, id)->function == function;
        parent->self_with_inlined +=
            profile_leaf(profile, id)->is_inlined ? node->self_with_inlined : 0;
        parent->total += node->total;
        parent->visit_count += node->visit_count;
    }
    return nodes;
}

/* A call of the function by itself is left out: its cost is in the function's other lines. */
static void add_edges(const struct profile *profile, function_id function, uint32_t metric,
                      visit_vector *visits)
{
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        const struct frame *caller = &profile->frames.items[edge->caller];
        if (caller->function == function && edge->callee != function)
            VECTOR_PUSH(visits, (struct visit){ .frame = caller,
                                                .total = profile_edge_values(profile, i)[metric],
                                                .end = visits->count + 1 });
    }
}

visit_vector visits_find(const struct profile *profile, function_id function, uint32_t metric)
{
    struct node *nodes = sum_up(profile, function, metric);
    visit_vector visits = { 0 };
    VECTOR_EXTEND(&visits, nodes[0].visit_count);
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        struct node *node = &nodes[id];
        struct node *parent = &nodes[profile->stacks.items[id].parent];
        node->next_visit = parent->next_visit;
        parent->next_visit += node->visit_count;
        const struct frame *frame = profile_leaf(profile, id);
        bool is_inlined_in_visit = frame->is_inlined && parent->is_in_visit;
        node->is_in_visit = is_inlined_in_visit || frame->function == function;
        if (frame->function != function)
            continue;
        /* A count of calls is the function's own: those of its callees are not part of it. */
        bool counts_calls = profile->metrics.items[metric].flags & METRIC_COUNTS_CALLS;
        size_t index = node->next_visit++;
        visits.items[index] = (struct visit){
            .frame = frame,
            .self = node->self,
            .self_with_inlined = is_inlined_in_visit ? 0 : node->self_with_inlined,
            .total = counts_calls ? node->self : node->total,
            .end = counts_calls ? index + 1 : parent->next_visit,
        };
    }
    free(nodes);
    if (profile->has_edges_only && !(profile->metrics.items[metric].flags & METRIC_COUNTS_CALLS))
        add_edges(profile, function, metric, &visits);
    return visits;
}

struct listing_cost *visits_sum(const visit_vector *visits, size_t row_count, bool with_inlined)
{
    struct listing_cost *costs = memory_allocate(row_count, sizeof *costs);
    size_t *counted_up_to = memory_allocate(row_count, sizeof *counted_up_to);
    for (size_t i = 0; i < visits->count; i++) {
        const struct visit *visit = &visits->items[i];
        costs[visit->row].self += with_inlined ? visit->self_with_inlined : visit->self;
        if (i >= counted_up_to[visit->row]) {
            costs[visit->row].total += visit->total;
            counted_up_to[visit->row] = visit->end;
        }
    }
    free(counted_up_to);
    return costs;
}
