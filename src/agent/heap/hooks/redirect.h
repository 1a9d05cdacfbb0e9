/* Brings to the hooks the calls that the agent's exported functions do not get: those bound by
 * RTLD_DEEPBIND, dlmopen() or dlsym() on a library's handle, and those of an allocator's other
 * entry points. The agent cannot export such names, since programs take their presence for the
 * allocator's.
 *
 * In each allocator's own table of dynamic symbols, the address of each entry point is replaced by
 * that of a hook. Every later look-up then gives the hook, whatever its scope, and dlopen() needs
 * no wrapper. What the loader had bound before the agent started is bound anew. */
#ifndef AGENT_HEAP_HOOKS_REDIRECT_H
#define AGENT_HEAP_HOOKS_REDIRECT_H

#include "agent/heap/hooks/hook.h"

extern struct allocator redirect_loader __attribute__((visibility("hidden")));

/* Whether a call of calloc() is the loader's for a new library's table of versions. It makes that
 * with its lock held, when the libraries are mapped but not yet relocated, in any namespace. */
static inline bool redirect_is_due(size_t item_bytes, uintptr_t caller)
{
    enum { VERSION_BYTES = 24 }; /* struct r_found_version */
    return UNLIKELY(item_bytes == VERSION_BYTES) && hook_is_in(&redirect_loader, caller);
}

/* For that moment. */
void redirect_new_libraries(void);

#endif
