/* The one way in which the unwinder reads a program's memory, live or from a copy. */
#ifndef COMMON_UNWIND_MEMORY_H
#define COMMON_UNWIND_MEMORY_H

#include <string.h>

#include "common/base/compiler.h"

struct stack_window {
    /* The addresses [low, high) may be read, at address + offset. */
    uintptr_t low;
    uintptr_t high;
    uintptr_t offset;
    /* Reads what lies outside, code too, and fails instead of faulting. It may move or widen the
     * window. NULL: nothing outside can be read. */
    bool (*read_outside)(struct stack_window *window, uintptr_t address, void *into, size_t size);
    void *context;
};

static inline bool window_read(struct stack_window *window, uintptr_t address, void *into,
                               size_t size)
{
    if (LIKELY(address >= window->low && address < window->high &&
               size <= window->high - address)) {
        memcpy(into, (const void *)(address + window->offset), size);
        return true;
    }
    return window->read_outside && window->read_outside(window, address, into, size);
}

#endif
