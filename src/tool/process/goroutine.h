/* The stack of a goroutine that is in a call to C. A sample has a copy only of the C code's stack.
 *
 * Go's record of a thread counts its calls to C. If that record reads the same before and after a
 * sample, the sample was taken within one call, during which the goroutine's stack stood still. */
#ifndef TOOL_PROCESS_GOROUTINE_H
#define TOOL_PROCESS_GOROUTINE_H

#include <sys/types.h>

#include "tool/util/buffer.h"

/* All zeroes at first. */
struct goroutine_copy {
    uintptr_t goroutine;
    uintptr_t top;       /* of its stack */
    size_t depth;        /* of its sp, below that */
    struct buffer bytes; /* the stack, and then the thread's record */
    int64_t first_ns;    /* it was so from then */
    int64_t last_ns;     /* until then */
};

/* Reads the running thread's memory if need be. Returns whether `copy` held at `time_ns`. */
bool goroutine_copy_update(struct goroutine_copy *copy, pid_t tid, uintptr_t goroutine,
                           size_t depth, int64_t time_ns);

/* Reads the stack, or the goroutine's note of its top. */
bool goroutine_copy_read(const struct goroutine_copy *copy, uintptr_t address, void *into,
                         size_t size);

void goroutine_copy_free(struct goroutine_copy *copy);

#endif
