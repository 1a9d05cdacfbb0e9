/* From a spool's nodes to the profile's stacks and labels: image_stack() and image_labels(). */
#ifndef TOOL_DECODE_STACKS_H
#define TOOL_DECODE_STACKS_H

#include "tool/decode/reader.h"

/* What a node stands for, and for how long: generated code changes its names. */
struct resolved_node {
    stack_id stack;
    int64_t valid_from_ns;
    int64_t valid_until_ns;
};

frame_id stacks_pseudo_frame(struct profile *profile, enum pseudo_frame which);

#endif
