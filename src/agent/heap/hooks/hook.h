/* What the hooks of all allocators share. A hook's usual way is a test and a jump to the function
 * that it hides. The rest is in the functions here, so that the hook needs no frame. */
#ifndef AGENT_HEAP_HOOKS_HOOK_H
#define AGENT_HEAP_HOOKS_HOOK_H

#include "agent/heap/heap.h"

#define CALLER() ((uintptr_t)__builtin_return_address(0))

/* Any allocator's function: all take and give words, and ignore those that they do not need. */
typedef void *hooked_function(uintptr_t first, uintptr_t second, uintptr_t third);
typedef uintptr_t wide_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* The library that implements an allocator. */
struct allocator {
    enum block_kind kind;
    uintptr_t start;
    size_t size;
};

extern struct allocator hook_malloc_library __attribute__((visibility("hidden")));
extern struct allocator hook_collector_library __attribute__((visibility("hidden")));

enum { HOOK_MOST_LIBRARIES = 64 };

/* The code of every allocator whose entry points are hooked. An entry without a size is free. */
extern struct allocator hook_libraries[HOOK_MOST_LIBRARIES] __attribute__((visibility("hidden")));
extern _Atomic size_t hook_library_count __attribute__((visibility("hidden")));

/* A function that is hidden. */
struct hook {
    hooked_function *next;
    const struct allocator *allocator;
    const char *name;
};

static inline bool hook_is_in(const struct allocator *allocator, uintptr_t address)
{
    return address - allocator->start < allocator->size;
}

/* Returns its index, or HOOK_MOST_LIBRARIES. For one thread at a time. */
size_t hook_add_library(uintptr_t start, size_t size);
bool hook_is_in_library(uintptr_t address);

static inline size_t hook_multiply(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* Sets the bounds to those of the library that holds `function`. */
void hook_locate(struct allocator *allocator, const void *function);

/* The definition of `name` that the agent's own hides, or NULL. Unless `caller` is 0, that may be
 * one that dlopen() has brought in for the library there, and which then stays loaded. Takes the
 * loader's lock. */
hooked_function *hook_find(const char *name, uintptr_t caller);
/* After a look-up that may have failed, whose error is not the program's to see. */
void hook_clear_loader_error(void);

/* Between these two, the calls that the allocator makes of itself or of another are not recorded.
 * The result of the first is for the second. */
size_t hook_enter(const struct allocator *allocator);
void hook_leave(size_t bytes_left);
bool hook_is_nested(const struct allocator *allocator, uintptr_t caller);

/* Makes the call between those two. */
void *hook_call(const struct hook *hook, uintptr_t first, uintptr_t second, uintptr_t third);

/* These make the call and record it, unless the allocator is only calling itself. */
void *hook_allocate(uintptr_t first, uintptr_t second, uintptr_t third, const struct hook *hook,
                    size_t size, uintptr_t caller);
/* `is_skipped` is what heap_skips() said of the new size. */
void *hook_resize(void *old, size_t size, uintptr_t third, const struct hook *hook, bool is_skipped,
                  uintptr_t caller);
void hook_release(void *address, uintptr_t second, uintptr_t third, const struct hook *hook);

/* The bodies of hooks. */

#define HOOK_INLINE static inline __attribute__((always_inline))

HOOK_INLINE void *hook_on_allocation(const struct hook *hook, size_t size, uintptr_t first,
                                     uintptr_t second, uintptr_t third)
{
    if (LIKELY(heap_skips(size)))
        return hook->next(first, second, third);
    return hook_allocate(first, second, third, hook, size, CALLER());
}

HOOK_INLINE void *hook_on_resize(const struct hook *hook, void *old, size_t size, uintptr_t third)
{
    bool is_skipped = heap_skips(size);
    if (LIKELY(is_skipped && !blocks_may_hold(old)))
        return hook->next((uintptr_t)old, size, third);
    return hook_resize(old, size, third, hook, is_skipped, CALLER());
}

HOOK_INLINE void hook_on_release(const struct hook *hook, void *address, uintptr_t second,
                                 uintptr_t third)
{
    if (LIKELY(!blocks_may_hold(address)))
        hook->next((uintptr_t)address, second, third);
    else
        hook_release(address, second, third, hook);
}

#endif
