#include "tool/analysis/tally.h"

#include "tool/analysis/edge_totals.h"
#include "tool/analysis/metrics.h"

struct branch {
    int64_t total;
    stack_id first_child;
    stack_id next_sibling;
};

static struct branch *grow_branches(const struct profile *profile, size_t metric)
{
    struct branch *branches = memory_allocate(profile->stacks.count, sizeof *branches);
    for (size_t i = 0; i < profile->samples.count; i++)
        branches[profile->samples.items[i].stack].total +=
            profile_sample_values(profile, i)[metric];
    for (size_t i = profile->stacks.count; i-- > 1;) {
        struct branch *parent = &branches[profile->stacks.items[i].parent];
        parent->total += branches[i].total;
        branches[i].next_sibling = parent->first_child;
        parent->first_child = i;
    }
    return branches;
}

/* Walks the tree depth first, and adds each branch to its key unless the key is already above it.
 */
static void add_totals(const struct profile *profile, const uint32_t *key_of_stack,
                       size_t key_count, size_t metric, struct cost *costs)
{
    struct branch *branches = grow_branches(profile, metric);
    uint32_t *open = memory_allocate(key_count, sizeof *open);
    for (stack_id stack = branches[0].first_child; stack;) {
        uint32_t key = key_of_stack[stack];
        if (open[key]++ == 0)
            costs[key].total += branches[stack].total;
        else
            costs[key].is_recursive = true;
        stack_id next = branches[stack].first_child;
        for (; !next && stack; stack = profile->stacks.items[stack].parent) {
            open[key_of_stack[stack]]--;
            next = branches[stack].next_sibling;
        }
        stack = next;
    }
    free(open);
    free(branches);
}

/* One of the two arrays of keys is NULL. */
static struct cost *tally_selves(const struct profile *profile, const uint32_t *key_of_stack,
                                 const uint32_t *key_of_sample, size_t key_count, size_t metric)
{
    struct cost *costs = memory_allocate(key_count, sizeof *costs);
    int calls = metrics_find_calls(profile);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *values = profile_sample_values(profile, i);
        struct cost *cost =
            &costs[key_of_stack ? key_of_stack[profile->samples.items[i].stack] : key_of_sample[i]];
        cost->self += values[metric];
        cost->calls += calls >= 0 ? values[calls] : 0;
    }
    return costs;
}

static void make_totals_selves(struct cost *costs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        costs[i].total = costs[i].self;
}

struct cost *tally_stacks(const struct profile *profile, const uint32_t *key_of_stack,
                          size_t key_count, size_t metric)
{
    struct cost *costs = tally_selves(profile, key_of_stack, NULL, key_count, metric);
    add_totals(profile, key_of_stack, key_count, metric, costs);
    make_totals_selves(costs, metrics_have(profile, metric, METRIC_COUNTS_CALLS) ? key_count : 1);
    return costs;
}

struct cost *tally_groups(const struct profile *profile, const struct grouping *grouping,
                          size_t metric)
{
    size_t count = grouping->groups.count;
    if (grouping->of_sample) {
        struct cost *costs = tally_selves(profile, NULL, grouping->of_sample, count, metric);
        make_totals_selves(costs, count);
        return costs;
    }
    uint32_t *groups = grouping_of_stacks(profile, grouping);
    struct cost *costs = tally_stacks(profile, groups, count, metric);
    free(groups);
    if (profile->has_edges_only)
        edge_totals_add(profile, grouping, metric, costs);
    return costs;
}

bool tally_counts_calls(const struct profile *profile)
{
    VECTOR_EACH(&profile->edges, edge) {
        if (edge->calls)
            return true;
    }
    return metrics_find_calls(profile) >= 0;
}
