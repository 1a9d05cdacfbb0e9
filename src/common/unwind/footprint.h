/* The words of a stack that decide where a walk goes. A later walk from the same pc and sp, through
 * the same code, finds the same frames if these words are the same. Async-signal-safe. */
#ifndef COMMON_UNWIND_FOOTPRINT_H
#define COMMON_UNWIND_FOOTPRINT_H

#include "common/unwind/unwind.h"

enum { FOOTPRINT_MAX_WORDS = 115 };

struct footprint {
    uint8_t count;
    bool needs_fp;                       /* the first frame's fp decides too */
    uint16_t words[FOOTPRINT_MAX_WORDS]; /* their distances from the first sp, in words */
};

/* False for a stack that is too deep, leaves the window, or needs more than plain rules. */
bool footprint_take(const struct unwinder *unwinder, struct stack_window *stack,
                    const struct unwind_frame *start, struct footprint *footprint);

#endif
