/* Makes the copies of copy_format.h, and reads them. */
#ifndef COMMON_PYTHON_COPY_H
#define COMMON_PYTHON_COPY_H

#include "common/python/frames.h"

/* Returns the copy's size, which is 0 for a thread without a state. `into` is aligned to 8, and has
 * room for PYTHON_COPY_MAX_BYTES. */
size_t python_copy_make(const struct python_target *target, struct stack_window *memory,
                        uintptr_t thread_pointer, void *into);

struct python_opened_copy {
    /* The process's memory: as it was for what the copy has, and otherwise as it is. */
    struct stack_window memory;
    struct python_copy header;
    struct python_frames frames;

    struct stack_window *live;
    const struct python_copied_code *codes;
    size_t last_code;
};

/* False for bytes that are no copy. They are aligned to 8. */
bool python_copy_open(struct python_opened_copy *copy, const struct python_target *target,
                      const void *bytes, size_t size, struct stack_window *live);

#endif
