/* Selves, totals, callers and trees, against plain walks of every sample's stack. */
#include <string.h>

#include "support/sketch.h"
#include "support/unit.h"
#include "tool/analysis/call_tree.h"
#include "tool/analysis/relations.h"
#include "tool/util/units.h"

enum { SEEDS = 60, SAMPLES = 80 };

static const struct grouping_key by_function = { BY_FUNCTION };

static int64_t value_of(const struct profile *profile, size_t sample)
{
    return profile_sample_values(profile, sample)[profile->default_metric];
}

static uint32_t group_at(const struct profile *profile, const struct grouping *grouping,
                         stack_id stack)
{
    return stack ? grouping->of_frame[profile->stacks.items[stack].frame] : 0;
}

/* The sum of the samples whose stack has `callee`, called by `caller` unless that is 0. */
static int64_t walk_total(const struct profile *profile, const struct grouping *grouping,
                          uint32_t caller, uint32_t callee)
{
    int64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        bool is_there = false;
        for (stack_id stack = profile->samples.items[i].stack; stack;
             stack = profile->stacks.items[stack].parent)
            is_there |= group_at(profile, grouping, stack) == callee &&
                        (!caller || group_at(profile, grouping,
                                             profile->stacks.items[stack].parent) == caller);
        total += is_there ? value_of(profile, i) : 0;
    }
    return total;
}

static int64_t walk_self(const struct profile *profile, const struct grouping *grouping,
                         uint32_t group)
{
    int64_t self = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        self += group_at(profile, grouping, profile->samples.items[i].stack) == group
                    ? value_of(profile, i)
                    : 0;
    return self;
}

TEST(a_sample_counts_once_in_each_total)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *profile = sketch_random(seed, SAMPLES);
        struct ranking ranking =
            ranking_create(profile, (struct grouping_key){ seed % (BY_MODULE + 1) }, RANK_BY_SELF);
        assert_int_equal(ranking.whole, profile_total(profile, profile->default_metric));
        assert_true(ranking.rows.count > 1);
        VECTOR_EACH(&ranking.rows, row) {
            assert_int_equal(row->cost.self, walk_self(profile, &ranking.grouping, row->group));
            if (row->group)
                assert_int_equal(row->cost.total,
                                 walk_total(profile, &ranking.grouping, 0, row->group));
            assert_true(row == ranking.rows.items || row[-1].cost.self >= row->cost.self);
        }
        ranking_free(&ranking);
        profile_free(profile);
    }
}

TEST(a_sample_counts_once_on_each_edge)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *profile = sketch_random(seed, SAMPLES);
        struct grouping functions = grouping_create(profile, by_function);
        size_t count = functions.groups.count;
        bool *is_wanted = memset(memory_allocate(count, 1), true, count);
        struct relations callers = relations_of_callers(profile, &functions, is_wanted);
        struct relations callees = relations_of_callees(profile, &functions, is_wanted);
        size_t edges = 0;
        for (size_t pair = 0; pair < count * count; pair++)
            edges += pair / count && pair % count &&
                     walk_total(profile, &functions, pair / count, pair % count);
        assert_int_equal(callers.list.count, edges);
        assert_int_equal(callees.list.count, edges);
        VECTOR_EACH(&callers.list, call)
            assert_int_equal(call->other.cost.total,
                             walk_total(profile, &functions, call->other.group, call->subject));
        VECTOR_EACH(&callees.list, call)
            assert_int_equal(call->other.cost.total,
                             walk_total(profile, &functions, call->subject, call->other.group));
        relations_free(&callers);
        relations_free(&callees);
        free(is_wanted);
        grouping_free(&functions);
        profile_free(profile);
    }
}

static int64_t total_of_children(const struct call_tree *tree, const struct call_node *node)
{
    int64_t total = 0;
    for (uint32_t child = node->first_child; child; child = tree->nodes.items[child].next_sibling)
        total += tree->nodes.items[child].row.cost.total;
    return total;
}

TEST(trees_by_every_key_neither_lose_nor_repeat_a_sample)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile *profile = sketch_random(seed, SAMPLES);
        struct grouping_key key = { seed % BY_KIND_COUNT, "op" };
        int64_t whole = profile_total(profile, profile->default_metric);
        struct call_tree tree = call_tree_of_callees(profile, key, false);
        assert_int_equal(tree.nodes.items[0].row.cost.total, whole);
        VECTOR_EACH(&tree.nodes, node)
            assert_int_equal(node->row.cost.total,
                             node->row.cost.self + total_of_children(&tree, node));
        call_tree_free(&tree);

        tree = call_tree_of_callers(profile, key, false, 0);
        assert_int_equal(total_of_children(&tree, &tree.nodes.items[0]), whole);
        VECTOR_EACH(&tree.nodes, node) {
            assert_true(total_of_children(&tree, node) <= node->row.cost.total);
            if (key.kind == BY_FUNCTION && node != tree.nodes.items && !node->parent)
                assert_int_equal(node->row.cost.total,
                                 walk_self(profile, &tree.frames, node->row.group));
        }
        call_tree_free(&tree);
        profile_free(profile);
    }
}

/* A walk for each sample would take 10^11 steps here, and recursion would overflow the C stack. */
TEST(a_stack_half_a_million_deep_with_a_sample_at_every_depth_is_tallied)
{
    enum { DEPTH = 500000 };
    struct profile *profile = builder_create();
    builder_metric(profile, "samples", UNIT_COUNT, 0);
    stack_id ends[] = { sketch_stack(profile, "even"), sketch_stack(profile, "odd") };
    for (stack_id stack = 0, depth = 0; depth < DEPTH; depth++) {
        stack = builder_stack(profile, stack, profile->stacks.items[ends[depth % 2]].frame);
        builder_add_to_sample(profile, builder_sample(profile, (struct sample){ stack }), 0, 1);
    }
    struct ranking ranking = ranking_create(profile, by_function, RANK_BY_TOTAL);
    assert_int_equal(ranking.rows.items[0].cost.total, DEPTH);
    assert_int_equal(ranking.rows.items[1].cost.total, DEPTH - 1);
    assert_int_equal(ranking.rows.items[1].cost.self, DEPTH / 2);
    struct call_tree tree = call_tree_of_callees(profile, by_function, false);
    assert_int_equal(tree.nodes.count, DEPTH + 1);
    call_tree_free(&tree);
    ranking_free(&ranking);
    profile_free(profile);
}

static void add_call(struct profile *profile, const char *caller, const char *callee, int64_t calls,
                     int64_t cost)
{
    stack_id from = sketch_stack(profile, caller);
    stack_id to = sketch_stack(profile, callee);
    uint32_t edge = builder_edge(profile, profile->stacks.items[from].frame,
                                 profile_leaf(profile, to)->function);
    profile->edges.items[edge].calls = calls;
    builder_add_to_edge(profile, edge, 0, cost);
}

/* The run: main > even > odd > even > odd > leaf, and main > sum > sum; each level costs 10. */
TEST(totals_from_edges_count_recursion_no_higher_than_its_cycle)
{
    struct profile *profile = builder_create();
    profile->has_edges_only = true;
    builder_metric(profile, "instructions", UNIT_COUNT, METRIC_EXACT);
    static const struct {
        const char *name;
        int64_t self, total, calls;
    } expected[] = { { "main", 10, 80, 0 },
                     { "even", 20, 50, 2 },
                     { "odd", 20, 50, 2 },
                     { "sum", 20, 20, 2 },
                     { "leaf", 10, 10, 1 } };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        sketch_sample(profile, expected[i].name, expected[i].self, 0);
    add_call(profile, "main", "even", 1, 50);
    add_call(profile, "even", "odd", 2, 40 + 20);
    add_call(profile, "odd", "even", 1, 30);
    add_call(profile, "odd", "leaf", 1, 10);
    add_call(profile, "main", "sum", 1, 20);
    add_call(profile, "sum", "sum", 1, 10);
    struct ranking ranking = ranking_create(profile, by_function, RANK_BY_TOTAL);
    assert_int_equal(ranking.rows.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct row *row = &ranking.rows.items[i];
        assert_string_equal(row->name, expected[i].name);
        assert_int_equal(row->cost.total, expected[i].total);
        assert_int_equal(row->cost.calls, expected[i].calls);
        assert_int_equal(row->cost.is_recursive, expected[i].calls == 2);
    }
    struct call_tree tree = call_tree_of_callees(profile, by_function, false);
    VECTOR_EACH(&tree.nodes, node) {
        assert_int_equal(tree.nodes.items[node->parent].parent, 0);
        assert_in_range(node->row.cost.total, 0, tree.nodes.items[node->parent].row.cost.total);
    }
    call_tree_free(&tree);
    ranking_free(&ranking);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_counts_once_in_each_total),
        cmocka_unit_test(a_sample_counts_once_on_each_edge),
        cmocka_unit_test(trees_by_every_key_neither_lose_nor_repeat_a_sample),
        cmocka_unit_test(a_stack_half_a_million_deep_with_a_sample_at_every_depth_is_tallied),
        cmocka_unit_test(totals_from_edges_count_recursion_no_higher_than_its_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
