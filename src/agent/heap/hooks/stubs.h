/* Hooks that are made at run time, for functions that the agent does not export. Each is one of a
 * fixed pool of functions, so no code is generated. To make or free one, hold the loader's lock or
 * be the only thread. */
#ifndef AGENT_HEAP_HOOKS_STUBS_H
#define AGENT_HEAP_HOOKS_STUBS_H

#include "agent/heap/hooks/entry_points.h"
#include "agent/heap/hooks/hook.h"

struct stub {
    wide_function *next;
    const struct allocator *allocator;
    const struct entry_point *entry_point;
    size_t skipped_arguments;
    wide_function *visit_blocks; /* mi_heap_visit_blocks(), for EFFECT_DESTROY_HEAP */
};

/* The hook's address, or 0 when the pool is used up. */
uintptr_t stubs_make(struct stub stub);
/* Frees those of a library that has been unloaded. */
void stubs_free(const struct allocator *library);

/* What an exported hook is to call in place of `function`. If that may be a wrapper, which calls
 * another hook in turn, the result keeps the block from counting twice. */
hooked_function *stubs_guard_nesting(hooked_function *function);

#endif
