#include "tool/analysis/relations.h"

#include <string.h>

#include "tool/analysis/holders.h"
#include "tool/analysis/labels.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/own.h"
#include "tool/model/language.h"
#include "tool/util/word_map.h"

static int compare_relations(const void *left_item, const void *right_item)
{
    const struct relation *left = left_item;
    const struct relation *right = right_item;
    if (left->subject != right->subject)
        return COMPARE(left->subject, right->subject);
    int order = ranking_compare_totals(&left->other, &right->other);
    return order ? order
                 : strcmp(left->callee ? left->callee : "", right->callee ? right->callee : "");
}

/* Numbers the pairs of a subject and another group from 1. */
static uint32_t key_of(struct word_map *pairs, uint32_t subject, uint32_t other)
{
    uint64_t *key = word_map_at(pairs, word_pair(subject, other));
    *key = *key ? *key : pairs->entries.count;
    return (uint32_t)*key;
}

/* Takes ownership of `pairs` and `costs`. */
static void collect(struct relations *relations, struct word_map *pairs, struct cost *costs,
                    const struct grouping *others)
{
    VECTOR_EACH(&pairs->entries, pair) {
        uint32_t other = (uint32_t)pair->key;
        const struct group *group = &others->groups.items[other];
        struct row row = { group->name, group->function, other, costs[pair->value] };
        if (row.cost.total || row.cost.calls)
            VECTOR_PUSH(&relations->list, (struct relation){ (uint32_t)(pair->key >> 32), row });
    }
    VECTOR_SORT(&relations->list, compare_relations);
    word_map_free(pairs);
    free(costs);
}

/* Within a recursion, a call's cost is counted again at each level. */
static void cap_at_totals(const struct profile *profile, const struct grouping *functions,
                          const struct word_map *pairs, struct cost *costs)
{
    struct cost *ends = tally_groups(profile, functions, profile->default_metric);
    VECTOR_EACH(&pairs->entries, pair) {
        const struct cost *subject = &ends[pair->key >> 32];
        const struct cost *other = &ends[(uint32_t)pair->key];
        if (subject->is_recursive && other->is_recursive)
            costs[pair->value].total =
                LESSER(costs[pair->value].total, LESSER(subject->total, other->total));
    }
    free(ends);
}

static struct cost *tally_edges(const struct profile *profile, const struct grouping *functions,
                                const bool *is_wanted, bool of_callers, struct word_map *pairs)
{
    uint32_t *of_function = grouping_of_functions(profile, functions);
    struct cost *costs = memory_allocate(profile->edges.count + 1, sizeof *costs);
    bool is_calls = metrics_have(profile, profile->default_metric, METRIC_COUNTS_CALLS);
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        uint32_t ends[] = { functions->of_frame[edge->caller], of_function[edge->callee] };
        if (!is_wanted[ends[of_callers]])
            continue;
        struct cost *cost = &costs[key_of(pairs, ends[of_callers], ends[!of_callers])];
        cost->calls += (uint64_t)edge->calls;
        cost->total = is_calls
                          ? cost->calls
                          : cost->total + profile_edge_values(profile, i)[profile->default_metric];
    }
    free(of_function);
    if (!is_calls)
        cap_at_totals(profile, functions, pairs, costs);
    return costs;
}

static struct cost *tally_calls(const struct profile *profile, const struct grouping *functions,
                                const bool *is_wanted, bool of_callers, struct word_map *pairs)
{
    uint32_t *keys = memory_allocate(profile->stacks.count, sizeof *keys);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        uint32_t ends[] = { functions->of_frame[profile->stacks.items[stack->parent].frame],
                            functions->of_frame[stack->frame] };
        if (stack->parent && is_wanted[ends[of_callers]])
            keys[i] = key_of(pairs, ends[of_callers], ends[!of_callers]);
    }
    struct cost *costs =
        tally_stacks(profile, keys, pairs->entries.count + 1, profile->default_metric);
    free(keys);
    return costs;
}

static struct relations of_calls(const struct profile *profile, const struct grouping *functions,
                                 const bool *is_wanted, bool of_callers)
{
    struct relations relations = { 0 };
    struct word_map pairs = { 0 };
    struct cost *costs = (profile->has_edges_only ? tally_edges : tally_calls)(
        profile, functions, is_wanted, of_callers, &pairs);
    collect(&relations, &pairs, costs, functions);
    return relations;
}

struct relations relations_of_callers(const struct profile *profile,
                                      const struct grouping *functions, const bool *is_wanted)
{
    return of_calls(profile, functions, is_wanted, true);
}

struct relations relations_of_callees(const struct profile *profile,
                                      const struct grouping *functions, const bool *is_wanted)
{
    return of_calls(profile, functions, is_wanted, false);
}

typedef bool stack_test(const struct profile *profile, stack_id stack);

/* For each stack, the frame nearest to its end that passes the test, or 0. */
static frame_id *find_nearest(const struct profile *profile, stack_test *test)
{
    frame_id *frames = memory_allocate(profile->stacks.count, sizeof *frames);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        frames[i] = test(profile, i) ? stack->frame : frames[stack->parent];
    }
    return frames;
}

static bool has_line(const struct profile *profile, stack_id stack)
{
    return profile_leaf(profile, stack)->line != 0;
}

/* An interpreter may have methods that are written in its language, but their lines are not the
 * program's. */
static bool has_interpreted_line(const struct profile *profile, stack_id stack)
{
    const struct function *function = profile_leaf_function(profile, stack);
    const struct language *language = language_of_function(function);
    return language && has_line(profile, stack) &&
           strncmp(profile_string(profile, function->file), language->built_in,
                   strlen(language->built_in)) != 0;
}

static bool is_interpreted(const struct profile *profile, stack_id stack)
{
    return profile_leaf_function(profile, stack)->kind == FUNCTION_INTERPRETED;
}

static bool is_programs_own(const struct profile *profile, stack_id stack)
{
    const struct function *function = profile_leaf_function(profile, stack);
    enum function_kind kind = function->kind;
    if (strcmp(profile_string(profile, function->name), "_start") == 0)
        return false;
    return has_interpreted_line(profile, stack) || kind == FUNCTION_GENERATED ||
           (kind == FUNCTION_NATIVE && profile_leaf(profile, stack)->category == CATEGORY_NATIVE);
}

struct relations relations_of_interpreted_lines(const struct profile *profile,
                                                const struct grouping *functions,
                                                const bool *is_wanted)
{
    struct relations relations = {
        .places = grouping_create(profile, (struct grouping_key){ BY_LINE, .splits_lines = true })
    };
    struct word_map pairs = { 0 };
    frame_id *lines = find_nearest(profile, has_interpreted_line);
    uint32_t *keys = memory_allocate(profile->stacks.count, sizeof *keys);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        uint32_t subject = functions->of_frame[stack->frame];
        if (is_wanted[subject] && lines[stack->parent])
            keys[i] = key_of(&pairs, subject, relations.places.of_frame[lines[stack->parent]]);
    }
    collect(&relations, &pairs,
            tally_stacks(profile, keys, pairs.entries.count + 1, profile->default_metric),
            &relations.places);
    free(keys);
    free(lines);
    return relations;
}

static void add_sample(struct cost *cost, const struct profile *profile, size_t sample)
{
    cost->total = cost->self += profile_sample_values(profile, sample)[profile->default_metric];
}

struct relations relations_of_holders_lines(const struct profile *profile,
                                            const struct grouping *grouping)
{
    struct relations relations = { .places =
                                       grouping_create(profile, (struct grouping_key){ BY_LINE }) };
    struct word_map pairs = { 0 };
    frame_id *frames = holders_frames(profile);
    struct cost *costs = memory_allocate(profile->samples.count + 1, sizeof *costs);
    for (size_t i = 0; i < profile->samples.count; i++) {
        frame_id frame = frames[profile->samples.items[i].holder];
        if (profile->frames.items[frame].line)
            add_sample(
                &costs[key_of(&pairs, grouping->of_sample[i], relations.places.of_frame[frame])],
                profile, i);
    }
    collect(&relations, &pairs, costs, &relations.places);
    free(frames);
    return relations;
}

struct relations relations_of_last_lines(const struct profile *profile,
                                         const struct grouping *grouping)
{
    struct relations relations = { .places =
                                       grouping_create(profile, (struct grouping_key){ BY_LINE }) };
    struct word_map pairs = { 0 };
    frame_id *interpreted_lines = find_nearest(profile, has_interpreted_line);
    frame_id *lines = find_nearest(profile, has_line);
    struct cost *costs = memory_allocate(profile->samples.count + 1, sizeof *costs);
    for (size_t i = 0; i < profile->samples.count; i++) {
        stack_id stack = profile->samples.items[i].stack;
        frame_id frame = interpreted_lines[stack] ? interpreted_lines[stack] : lines[stack];
        if (frame)
            add_sample(
                &costs[key_of(&pairs, grouping->of_sample[i], relations.places.of_frame[frame])],
                profile, i);
    }
    collect(&relations, &pairs, costs, &relations.places);
    free(lines);
    free(interpreted_lines);
    return relations;
}

struct relations relations_of_causes(const struct profile *profile,
                                     const struct grouping *functions, const bool *is_wanted)
{
    struct relations relations = { 0 };
    struct word_map pairs = { 0 };
    struct word_map ways = { 0 }; /* a subject with one of the program's own functions */
    frame_id *methods = find_nearest(profile, is_interpreted);
    frame_id *lines = find_nearest(profile, has_interpreted_line);
    frame_id *own = find_nearest(profile, is_programs_own);
    VECTOR_RESERVE(&ways.entries, 1);
    struct cost *costs = memory_allocate(profile->samples.count + 1, sizeof *costs);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct stack *stack = &profile->stacks.items[profile->samples.items[i].stack];
        uint32_t subject = functions->of_frame[stack->frame];
        if (!stack->parent || !is_wanted[subject])
            continue;
        /* Thread#join says more than the system call beneath it. */
        frame_id method = methods[stack->parent];
        bool is_built_in = method != lines[stack->parent];
        uint32_t caller =
            functions->of_frame[is_built_in ? method : profile->stacks.items[stack->parent].frame];
        uint32_t origin = own[stack->parent] ? functions->of_frame[own[stack->parent]] : 0;
        uint32_t way = key_of(&ways, subject, origin == caller ? 0 : origin);
        add_sample(&costs[key_of(&pairs, way, caller)], profile, i);
    }
    collect(&relations, &pairs, costs, functions);
    VECTOR_EACH(&relations.list, relation) {
        uint64_t way = ways.entries.items[relation->subject - 1].key;
        relation->other.function = functions->groups.items[(uint32_t)way].function;
        relation->subject = (uint32_t)(way >> 32);
    }
    VECTOR_SORT(&relations.list, compare_relations);
    word_map_free(&ways);
    free(methods);
    free(lines);
    free(own);
    return relations;
}

struct relations relations_of_calls_out(const struct profile *profile,
                                        const struct grouping *grouping)
{
    struct relations relations = {
        .places = grouping_create(profile, (struct grouping_key){ BY_LINE, .splits_lines = true })
    };
    struct word_map pairs = { 0 };
    struct word_map ways = { 0 }; /* a subject with a callee */
    string_id *callees = labels_values(profile, LABEL_CALLEE);
    VECTOR_RESERVE(&ways.entries, 1);
    struct cost *costs = memory_allocate(profile->samples.count + 1, sizeof *costs);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        frame_id frame = profile->stacks.items[sample->stack].frame;
        uint32_t subject = grouping->of_sample ? grouping->of_sample[i] : grouping->of_frame[frame];
        uint32_t way = key_of(&ways, subject, callees[sample->labels]);
        add_sample(&costs[key_of(&pairs, way, relations.places.of_frame[frame])], profile, i);
    }
    collect(&relations, &pairs, costs, &relations.places);
    VECTOR_EACH(&relations.list, relation) {
        uint64_t way = ways.entries.items[relation->subject - 1].key;
        relation->callee = (uint32_t)way ? profile_string(profile, (uint32_t)way) : NULL;
        relation->subject = (uint32_t)(way >> 32);
    }
    VECTOR_SORT(&relations.list, compare_relations);
    word_map_free(&ways);
    free(callees);
    return relations;
}

const struct relation *relations_find(const struct relations *relations, uint32_t subject,
                                      size_t *count)
{
    size_t first = 0;
    for (size_t end = relations->list.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (relations->list.items[middle].subject < subject)
            first = middle + 1;
        else
            end = middle;
    }
    for (*count = 0; first + *count < relations->list.count &&
                     relations->list.items[first + *count].subject == subject;)
        ++*count;
    return *count ? &relations->list.items[first] : NULL;
}

void relations_free(struct relations *relations)
{
    VECTOR_FREE(&relations->list);
    grouping_free(&relations->places);
}
