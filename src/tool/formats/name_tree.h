/* The call tree of one metric as formats that know frames only by name see it: stacks that read
 * the same are one node, whatever their addresses, threads and labels. */
#ifndef TOOL_FORMATS_NAME_TREE_H
#define TOOL_FORMATS_NAME_TREE_H

#include "tool/formats/format.h"

struct name_node {
    const char *name;
    uint32_t line; /* 0 unless the options ask for lines */
    uint32_t parent;
    uint32_t depth;
    uint8_t category;
    int64_t self;
    int64_t total;
};

/* The nodes are in preorder, siblings by name, after the root at index 0. Those with no value in
 * or beneath them are left out. Names point into the profile. */
struct name_tree {
    VECTOR(struct name_node) nodes;
};

struct name_tree name_tree_build(const struct profile *profile,
                                 const struct export_options *options);
void name_tree_free(struct name_tree *tree);

#endif
