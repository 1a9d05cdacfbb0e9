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

static inline bool window_holds(const struct stack_window *window, uintptr_t address, size_t size)
{
    return address >= window->low && address < window->high && size <= window->high - address;
}

/* A live stack is read across frames, and so across ASan's guards between them. */
#define READS_ANY_FRAME __attribute__((no_sanitize("address")))

/* The word at `address`, which the window holds. */
READS_ANY_FRAME static inline uintptr_t window_word(const struct stack_window *window,
                                                    uintptr_t address)
{
    typedef uintptr_t any_word __attribute__((aligned(1), may_alias));
    return *(const any_word *)(address + window->offset);
}

static inline bool window_read(struct stack_window *window, uintptr_t address, void *into,
                               size_t size)
{
    if (LIKELY(window_holds(window, address, size))) {
        memcpy(into, (const void *)(address + window->offset), size);
        return true;
    }
    return window->read_outside && window->read_outside(window, address, into, size);
}

static inline bool window_read_word(struct stack_window *window, uintptr_t address, uintptr_t *word)
{
    if (UNLIKELY(!window_holds(window, address, sizeof *word)))
        return window_read(window, address, word, sizeof *word);
    *word = window_word(window, address);
    return true;
}

#endif
