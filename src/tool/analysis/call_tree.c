#include "tool/analysis/call_tree.h"

#include <string.h>

#include "tool/analysis/inlining.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/relations.h"
#include "tool/analysis/startup.h"
#include "tool/util/word_map.h"

struct grower {
    const struct profile *profile;
    struct call_tree tree;
    struct word_map children; /* parent and group -> node */
    uint32_t omitted;         /* the group that ends a chain of callers that is too long */
};

static struct grower start_tree(const struct profile *profile, struct grouping_key key)
{
    struct grower grower = { .profile = profile };
    key.splits_lines = true;
    grower.tree.frames = grouping_create(profile, key);
    if (grower.tree.frames.of_sample) {
        grower.tree.samples = grower.tree.frames;
        grower.tree.frames = grouping_create(profile, (struct grouping_key){ BY_FUNCTION });
    }
    VECTOR_PUSH(&grower.tree.nodes, (struct call_node){ .row.name = "" });
    return grower;
}

static uint32_t child_of(struct grower *grower, uint32_t parent, const struct grouping *grouping,
                         uint32_t group)
{
    uint64_t *child = word_map_at(&grower->children, word_pair(parent, group));
    if (!*child) {
        const struct group *named = &grouping->groups.items[group];
        struct call_node node = { .row = { named->name, named->function, group },
                                  .parent = parent };
        *child = VECTOR_PUSH(&grower->tree.nodes, node);
    }
    return (uint32_t)*child;
}

static bool is_frame_node(const struct call_tree *tree, uint32_t node)
{
    return node && (!tree->samples.of_sample || tree->nodes.items[node].parent);
}

static uint32_t call_from(struct grower *grower, uint32_t parent, uint32_t group)
{
    struct call_tree *tree = &grower->tree;
    const struct row *caller = &tree->nodes.items[parent].row;
    bool is_again = is_frame_node(tree, parent) && caller->group == group;
    if (!group || (is_again && (caller->cost.is_recursive || tree->frames.key.kind > BY_LINE)))
        return parent;
    uint32_t child = child_of(grower, parent, &tree->frames, group);
    tree->nodes.items[child].row.cost.is_recursive = is_again;
    return child;
}

struct placed_sample {
    uint32_t root_group;
    uint32_t sample;
};

static int compare_placed(const void *left, const void *right)
{
    return COMPARE(((const struct placed_sample *)left)->root_group,
                   ((const struct placed_sample *)right)->root_group);
}

/* The samples in an order that keeps those of each root together. */
static struct placed_sample *order_samples(const struct profile *profile, const uint32_t *of_sample)
{
    struct placed_sample *order = memory_allocate(profile->samples.count, sizeof *order);
    for (size_t i = 0; i < profile->samples.count; i++)
        order[i] = (struct placed_sample){ of_sample ? of_sample[i] : 0, i };
    if (of_sample)
        qsort(order, profile->samples.count, sizeof *order, compare_placed);
    return order;
}

static void add_samples(struct grower *grower, bool skips_startup)
{
    const struct profile *profile = grower->profile;
    struct call_tree *tree = &grower->tree;
    struct placed_sample *order = order_samples(profile, tree->samples.of_sample);
    /* A stack's cached node is valid only for the root under which it was found. */
    struct {
        uint32_t node, root_plus_one;
    } *known = memory_allocate(profile->stacks.count, sizeof *known);
    VECTOR(stack_id) pending = { 0 };
    int calls = metrics_find_calls(profile);
    bool *is_startup = skips_startup ? startup_functions(profile) : NULL;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t root =
            tree->samples.of_sample ? child_of(grower, 0, &tree->samples, order[i].root_group) : 0;
        stack_id stack = profile->samples.items[order[i].sample].stack;
        for (; stack && known[stack].root_plus_one != root + 1;
             stack = profile->stacks.items[stack].parent)
            VECTOR_PUSH(&pending, stack);
        uint32_t node = stack ? known[stack].node : root;
        while (pending.count > 0) {
            stack = pending.items[--pending.count];
            frame_id id = profile->stacks.items[stack].frame;
            const struct frame *frame = &profile->frames.items[id];
            if (node != root || !is_startup || !is_startup[frame->function])
                node = call_from(grower, node, tree->frames.of_frame[id]);
            if (node != root && tree->frames.key.kind <= BY_LINE)
                tree->nodes.items[node].row.inlining |= inlining_of_frame(frame);
            known[stack].node = node;
            known[stack].root_plus_one = root + 1;
        }
        /* What a start-up frame spent itself stays its own. */
        stack = profile->samples.items[order[i].sample].stack;
        if (node == root && stack)
            node =
                call_from(grower, root, tree->frames.of_frame[profile->stacks.items[stack].frame]);
        node = node ? node : child_of(grower, 0, &tree->frames, 0);
        const int64_t *values = profile_sample_values(profile, order[i].sample);
        tree->nodes.items[node].row.cost.self += values[profile->default_metric];
        tree->nodes.items[node].row.cost.calls += calls >= 0 ? values[calls] : 0;
    }
    VECTOR_FREE(&pending);
    free(is_startup);
    free(known);
    free(order);
}

static void add_up_totals(struct call_tree *tree)
{
    for (size_t i = tree->nodes.count; i-- > 1;) {
        struct call_node *node = &tree->nodes.items[i];
        node->row.cost.total += node->row.cost.self;
        tree->nodes.items[node->parent].row.cost.total += node->row.cost.total;
    }
}

static int compare_nodes(const void *left, const void *right)
{
    return ranking_compare_totals(&(*(struct call_node *const *)left)->row,
                                  &(*(struct call_node *const *)right)->row);
}

static struct call_tree finish_tree(struct grower *grower)
{
    struct call_node *nodes = grower->tree.nodes.items;
    size_t count = grower->tree.nodes.count;
    word_map_free(&grower->children);
    for (size_t i = count; i-- > 1;) {
        nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
        nodes[nodes[i].parent].first_child = i;
    }
    VECTOR(struct call_node *) children = { 0 };
    for (size_t i = 0; i < count; i++) {
        for (uint32_t child = nodes[i].first_child; child; child = nodes[child].next_sibling)
            VECTOR_PUSH(&children, &nodes[child]);
        VECTOR_SORT(&children, compare_nodes);
        for (nodes[i].first_child = 0; children.count > 0;) {
            struct call_node *child = children.items[--children.count];
            child->next_sibling = nodes[i].first_child;
            nodes[i].first_child = child - nodes;
        }
    }
    VECTOR_FREE(&children);
    return grower->tree;
}

static struct call_tree tree_of_edges(const struct profile *profile, bool of_callers)
{
    struct grower grower = start_tree(profile, (struct grouping_key){ BY_FUNCTION });
    const struct grouping *functions = &grower.tree.frames;
    size_t count = functions->groups.count;
    struct cost *costs = tally_groups(profile, functions, profile->default_metric);
    bool *is_wanted = memset(memory_allocate(count, sizeof(bool)), true, count);
    struct relations relations =
        (of_callers ? relations_of_callers : relations_of_callees)(profile, functions, is_wanted);
    for (uint32_t group = 0; group < count; group++) {
        uint32_t root = child_of(&grower, 0, functions, group);
        grower.tree.nodes.items[root].row.cost = costs[group];
        grower.tree.nodes.items[0].row.cost.total += costs[group].self;
    }
    VECTOR_EACH(&relations.list, relation) {
        uint32_t root = child_of(&grower, 0, functions, relation->subject);
        VECTOR_PUSH(&grower.tree.nodes,
                    (struct call_node){ .row = relation->other, .parent = root });
    }
    relations_free(&relations);
    free(is_wanted);
    free(costs);
    return finish_tree(&grower);
}

struct call_tree call_tree_of_callees(const struct profile *profile, struct grouping_key key,
                                      bool skips_startup)
{
    if (profile->has_edges_only)
        return tree_of_edges(profile, false);
    struct grower grower = start_tree(profile, key);
    add_samples(&grower, skips_startup);
    add_up_totals(&grower.tree);
    return finish_tree(&grower);
}

/* Adds the path from one node of the tree of callees up to its root. */
static void add_callers(struct grower *grower, const struct call_node *callees, uint32_t leaf,
                        uint32_t root)
{
    struct call_tree *tree = &grower->tree;
    struct cost cost = callees[leaf].row.cost;
    uint32_t node = root;
    uint32_t from = leaf;
    for (int depth = 0; from && (!root || callees[from].parent);
         depth++, from = callees[from].parent) {
        bool is_too_deep = depth == CALL_TREE_MOST_CALLERS;
        node = child_of(grower, node, &tree->frames,
                        is_too_deep ? grower->omitted : callees[from].row.group);
        tree->nodes.items[node].row.inlining |= is_too_deep ? 0 : callees[from].row.inlining;
        struct cost *sum = &tree->nodes.items[node].row.cost;
        sum->self += from == leaf ? cost.self : 0;
        sum->total += cost.self;
        sum->calls += cost.calls;
        if (is_too_deep)
            break;
    }
    tree->nodes.items[root].row.cost.total += cost.self;
}

struct call_tree call_tree_of_callers(const struct profile *profile, struct grouping_key key,
                                      bool skips_startup, double least_share)
{
    if (profile->has_edges_only)
        return tree_of_edges(profile, true);
    struct grower grower = start_tree(profile, key);
    add_samples(&grower, skips_startup);
    word_map_free(&grower.children);
    struct call_node *callees = grower.tree.nodes.items;
    size_t count = grower.tree.nodes.count;
    memset(&grower.tree.nodes, 0, sizeof grower.tree.nodes);
    VECTOR_PUSH(&grower.tree.nodes, callees[0]);

    struct cost *costs = tally_groups(profile, &grower.tree.frames, profile->default_metric);
    int64_t whole = profile_total(profile, profile->default_metric);
    grower.omitted = VECTOR_PUSH(&grower.tree.frames.groups, (struct group){ FRAME_NAME_OMITTED });
    uint32_t *roots = memory_allocate(count, sizeof *roots);
    for (uint32_t i = 1; i < count; i++) {
        const struct row *row = &callees[i].row;
        bool is_sample_group = grower.tree.samples.of_sample && !callees[i].parent;
        roots[i] = is_sample_group ? child_of(&grower, 0, &grower.tree.samples, row->group)
                                   : roots[callees[i].parent];
        bool is_heavy =
            is_sample_group || (double)llabs(costs[row->group].self) >= least_share * (double)whole;
        if (!row->cost.self && !row->cost.calls)
            continue;
        grower.tree.lacks_light_roots |= !is_heavy;
        if (is_heavy)
            add_callers(&grower, callees, i, roots[i]);
        else
            grower.tree.nodes.items[roots[i]].row.cost.total += row->cost.self;
    }
    grower.tree.nodes.items[0].row.cost.total = whole;
    free(roots);
    free(costs);
    free(callees);
    return finish_tree(&grower);
}

void call_tree_free(struct call_tree *tree)
{
    VECTOR_FREE(&tree->nodes);
    grouping_free(&tree->frames);
    grouping_free(&tree->samples);
}
