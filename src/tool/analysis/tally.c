#include "tool/analysis/tally.h"

#include "tool/analysis/edge_totals.h"
#include "tool/analysis/metrics.h"

/* A stack at its place in a depth-first listing, where those beneath it follow it. */
struct place {
    uint32_t key;
    uint32_t end;       /* the first place that is not beneath it */
    int64_t sum_before; /* of the selves at earlier places */
};

/* Avoids following parent links, which would miss the cache in a large profile. There is one
 * more place than stacks, for the last sum. */
static struct place *list_depth_first(const struct profile *profile, const uint32_t *key_of_stack,
                                      size_t metric)
{
    size_t count = profile->stacks.count;
    const struct stack *stacks = profile->stacks.items;
    struct {
        union {
            uint32_t beneath; /* how many stacks; needed only until it has its place */
            uint32_t place;
        };
        uint32_t next_place;
    } *spans = memory_allocate(count, sizeof *spans);
    for (size_t i = count; i-- > 1;) {
        __builtin_prefetch(&spans[stacks[i - LESSER(i, PROFILE_PREFETCH_STACKS)].parent]);
        spans[stacks[i].parent].beneath += spans[i].beneath + 1;
    }

    struct place *places = memory_allocate(count + 1, sizeof *places);
    spans[0].place = 0;
    spans[0].next_place = 1;
    for (size_t i = 1; i < count; i++) {
        __builtin_prefetch(&spans[stacks[LESSER(i + PROFILE_PREFETCH_STACKS, count - 1)].parent]);
        uint32_t place = spans[stacks[i].parent].next_place;
        uint32_t end = spans[stacks[i].parent].next_place = place + 1 + spans[i].beneath;
        places[place] = (struct place){ key_of_stack[i], end };
        spans[i].place = place;
        spans[i].next_place = place + 1;
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        places[spans[profile->samples.items[i].stack].place + 1].sum_before +=
            profile_sample_values(profile, i)[metric];
    for (size_t i = 1; i <= count; i++)
        places[i].sum_before += places[i - 1].sum_before;
    free(spans);
    return places;
}

/* Each stack adds all that is beneath it to its key, unless the key is already above it. */
static void add_totals(const struct profile *profile, const uint32_t *key_of_stack,
                       size_t key_count, size_t metric, struct cost *costs)
{
    struct place *places = list_depth_first(profile, key_of_stack, metric);
    uint32_t *counted_until = memory_allocate(key_count, sizeof *counted_until);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        struct place place = places[i];
        if (i < counted_until[place.key]) {
            costs[place.key].is_recursive = true;
        } else {
            costs[place.key].total += places[place.end].sum_before - place.sum_before;
            counted_until[place.key] = place.end;
        }
    }
    free(counted_until);
    free(places);
}

/* `keys` has one for each stack, or else for each sample. */
static struct cost *tally_selves(const struct profile *profile, const uint32_t *keys,
                                 bool are_of_stacks, size_t key_count, size_t metric)
{
    struct cost *costs = memory_allocate(key_count, sizeof *costs);
    int calls = metrics_find_calls(profile);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *values = profile_sample_values(profile, i);
        struct cost *cost = &costs[keys[are_of_stacks ? profile->samples.items[i].stack : i]];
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
    struct cost *costs = tally_selves(profile, key_of_stack, true, key_count, metric);
    add_totals(profile, key_of_stack, key_count, metric, costs);
    make_totals_selves(costs, metrics_have(profile, metric, METRIC_COUNTS_CALLS) ? key_count : 1);
    return costs;
}

struct cost *tally_groups(const struct profile *profile, const struct grouping *grouping,
                          size_t metric)
{
    size_t count = grouping->groups.count;
    if (grouping->of_sample) {
        struct cost *costs = tally_selves(profile, grouping->of_sample, false, count, metric);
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
