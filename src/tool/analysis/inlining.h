/* Whether the compiler inlined a function where it was measured. */
#ifndef TOOL_ANALYSIS_INLINING_H
#define TOOL_ANALYSIS_INLINING_H

#include "tool/model/profile.h"

enum inlining {
    INLINING_UNKNOWN,
    INLINING_NEVER = 1,
    INLINING_ALWAYS = 2,
    INLINING_PARTLY = INLINING_NEVER | INLINING_ALWAYS,
};

static inline enum inlining inlining_of_frame(const struct frame *frame)
{
    return frame->is_inlined ? INLINING_ALWAYS : INLINING_NEVER;
}

/* An enum inlining for each function, from the stacks that have a cost in the default metric. The
 * caller frees the array. */
uint8_t *inlining_of_functions(const struct profile *profile);

#endif
