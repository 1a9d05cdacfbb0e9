/* What the hooks of all allocators share. A hook's usual way is a test and a jump to the function
 * that it hides. The rest is in the functions here, so that the hook needs no frame. */
#ifndef AGENT_HEAP_HOOKS_HOOK_H
#define AGENT_HEAP_HOOKS_HOOK_H

#include "agent/heap/heap.h"

#define CALLER() ((uintptr_t)__builtin_return_address(0))

/* Any allocator's function: all take and give words, and ignore those that they do not need. */
typedef void *hooked_function(uintptr_t first, uintptr_t second, uintptr_t third);

/* The library that implements an allocator. */
struct allocator {
    enum block_kind kind;
    uintptr_t start;
    size_t size;
};

extern struct allocator hook_malloc_library __attribute__((visibility("hidden")));
extern struct allocator hook_collector_library __attribute__((visibility("hidden")));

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

/* Sets the bounds to those of the library that holds `function`. */
void hook_locate(struct allocator *allocator, const void *function);

/* The definition of `name` that the agent's own hides, or NULL. Unless `caller` is 0, that may be
 * one that dlopen() has brought in for the library there, and which then stays loaded. Takes the
 * loader's lock. */
hooked_function *hook_find(const char *name, uintptr_t caller);

/* Makes the call, so that those which the allocator makes of itself meanwhile are not recorded. */
void *hook_call(const struct hook *hook, uintptr_t first, uintptr_t second, uintptr_t third);

/* These make the call and record it, unless the allocator is only calling itself. */
void *hook_allocate(uintptr_t first, uintptr_t second, uintptr_t third, const struct hook *hook,
                    size_t size, uintptr_t caller);
/* `is_passed_over` is what heap_passes_over() said of the new size. */
void *hook_resize(void *old, size_t size, uintptr_t third, const struct hook *hook,
                  bool is_passed_over, uintptr_t caller);
void hook_release(void *address, uintptr_t second, uintptr_t third, const struct hook *hook);

/* The bodies of hooks. */

#define HOOK_INLINE static inline __attribute__((always_inline))

HOOK_INLINE void *hook_on_allocation(const struct hook *hook, size_t size, uintptr_t first,
                                     uintptr_t second, uintptr_t third)
{
    if (LIKELY(heap_passes_over(size)))
        return hook->next(first, second, third);
    return hook_allocate(first, second, third, hook, size, CALLER());
}

HOOK_INLINE void *hook_on_resize(const struct hook *hook, void *old, size_t size, uintptr_t third)
{
    bool is_passed_over = heap_passes_over(size);
    if (LIKELY(is_passed_over && !blocks_may_hold(old)))
        return hook->next((uintptr_t)old, size, third);
    return hook_resize(old, size, third, hook, is_passed_over, CALLER());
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
