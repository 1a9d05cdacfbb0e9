/* Stacks merged by group into a tree of callees, or of callers. Of the profile's default metric. */
#ifndef TOOL_ANALYSIS_CALL_TREE_H
#define TOOL_ANALYSIS_CALL_TREE_H

#include "tool/analysis/ranking.h"

/* A tree of callers stops here, since its size would otherwise grow with the square of the depth.
 */
enum { CALL_TREE_MOST_CALLERS = 256 };

/* A parent's index is below its children's. Children are linked heaviest first. */
struct call_node {
    struct row
        row; /* is_recursive: it stands for all the levels of a direct recursion but the first */
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling;
};

struct call_tree {
    VECTOR(struct call_node) nodes; /* node 0 is above the roots, and has the whole cost */
    bool lacks_light_roots;
    struct grouping frames;
    struct grouping samples;
};

/* A key that groups samples, such as the thread, gives the roots, with functions beneath them.
 * A profile without stacks gives two levels: each function, and those next to it. For the
 * frames that `skips_startup` leaves out, see startup.h. */
struct call_tree call_tree_of_callees(const struct profile *profile, struct grouping_key key,
                                      bool skips_startup);
/* Leaves out the roots that are under `least_share` of the whole. */
struct call_tree call_tree_of_callers(const struct profile *profile, struct grouping_key key,
                                      bool skips_startup, double least_share);
void call_tree_free(struct call_tree *tree);

#endif
