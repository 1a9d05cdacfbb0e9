#include "tool/formats/name_tree.h"

#include <string.h>

#include "tool/formats/import.h"
#include "tool/util/word_map.h"

struct merger {
    const struct profile *profile;
    bool with_lines;
    struct name_tree tree;    /* in the order of discovery */
    struct word_map labels;   /* (name, line) to a number */
    struct word_map children; /* (parent, label) to a node */
};

static uint32_t child_for(struct merger *merger, uint32_t parent, stack_id stack)
{
    const struct profile *profile = merger->profile;
    string_id name = profile_leaf_function(profile, stack)->name;
    uint32_t line = merger->with_lines ? profile_leaf(profile, stack)->line : 0;
    uint64_t *label = word_map_at(&merger->labels, word_pair(name, line));
    if (!*label)
        *label = merger->labels.entries.count;
    uint64_t *child = word_map_at(&merger->children, word_pair(parent, *label));
    if (!*child) {
        const char *nameless = stack ? FRAME_NAME_UNKNOWN : FRAME_NAME_NO_STACK;
        struct name_node node = {
            .name = name ? profile_string(profile, name) : nameless,
            .line = line,
            .parent = parent,
            .depth = merger->tree.nodes.items[parent].depth + 1,
            .category = profile->stacks.items[stack].category,
        };
        *child = VECTOR_PUSH(&merger->tree.nodes, node);
    }
    return *child;
}

static void merge_stacks(struct merger *merger, uint32_t metric)
{
    const struct profile *profile = merger->profile;
    uint32_t *node_of = memory_allocate(profile->stacks.count, sizeof *node_of);
    for (size_t i = 0; i < profile->samples.count; i++)
        node_of[profile->samples.items[i].stack] |= profile_sample_values(profile, i)[metric] != 0;
    for (size_t stack = profile->stacks.count; stack-- > 1;)
        node_of[profile->stacks.items[stack].parent] |= node_of[stack];
    node_of[0] = 0;
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        if (node_of[stack])
            node_of[stack] = child_for(merger, node_of[profile->stacks.items[stack].parent], stack);
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        stack_id stack = profile->samples.items[i].stack;
        int64_t value = profile_sample_values(profile, i)[metric];
        if (value) {
            uint32_t node = stack ? node_of[stack] : child_for(merger, 0, 0);
            merger->tree.nodes.items[node].self += value;
        }
    }
    free(node_of);
}

static int by_parent_and_name(const void *left_index, const void *right_index, void *nodes)
{
    const struct name_node *left = (struct name_node *)nodes + *(const uint32_t *)left_index;
    const struct name_node *right = (struct name_node *)nodes + *(const uint32_t *)right_index;
    if (left->parent != right->parent)
        return COMPARE(left->parent, right->parent);
    int order = strcmp(left->name, right->name);
    return order ? order : COMPARE(left->line, right->line);
}

/* Sums the totals on the way. A node's place follows its parent's and its elder siblings' trees. */
static struct name_tree in_preorder(struct name_node *nodes, size_t count)
{
    uint32_t *sorted = memory_allocate(count, sizeof *sorted);
    uint32_t *descendants = memory_allocate(count, sizeof *descendants);
    uint32_t *place = memory_allocate(count, sizeof *place);
    for (size_t i = count; i-- > 1;) {
        sorted[i] = i;
        nodes[i].total += nodes[i].self;
        nodes[nodes[i].parent].total += nodes[i].total;
        descendants[nodes[i].parent] += descendants[i] + 1;
    }
    qsort_r(sorted + 1, count - 1, sizeof *sorted, by_parent_and_name, nodes);
    struct name_tree tree = { 0 };
    VECTOR_EXTEND(&tree.nodes, count);
    tree.nodes.items[0] = nodes[0];
    for (size_t i = 1; i < count; i++) {
        struct name_node node = nodes[sorted[i]];
        uint32_t elder = sorted[i - 1];
        bool is_eldest = i == 1 || nodes[elder].parent != node.parent;
        node.parent = place[node.parent];
        place[sorted[i]] = (is_eldest ? node.parent : place[elder] + descendants[elder]) + 1;
        tree.nodes.items[place[sorted[i]]] = node;
    }
    free(place);
    free(descendants);
    free(sorted);
    return tree;
}

struct name_tree name_tree_build(const struct profile *profile,
                                 const struct export_options *options)
{
    struct merger merger = { .profile = profile, .with_lines = options->with_lines };
    VECTOR_PUSH(&merger.tree.nodes, (struct name_node){ .name = "all" });
    merge_stacks(&merger, options->metric);
    word_map_free(&merger.labels);
    word_map_free(&merger.children);
    struct name_tree tree = in_preorder(merger.tree.nodes.items, merger.tree.nodes.count);
    name_tree_free(&merger.tree);
    return tree;
}

void name_tree_free(struct name_tree *tree)
{
    VECTOR_FREE(&tree->nodes);
}
