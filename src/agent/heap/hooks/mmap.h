/* The bodies of the hooks on address space. `next` is the function of some libc, and `words` are
 * its arguments. */
#ifndef AGENT_HEAP_HOOKS_MMAP_H
#define AGENT_HEAP_HOOKS_MMAP_H

#include "agent/heap/hooks/hook.h"

uintptr_t mmap_on_map(wide_function *next, const uintptr_t *words, uintptr_t caller);
uintptr_t mmap_on_unmap(wide_function *next, const uintptr_t *words, uintptr_t caller);
uintptr_t mmap_on_remap(wide_function *next, const uintptr_t *words, uintptr_t caller);
uintptr_t mmap_on_protect(wide_function *next, const uintptr_t *words, uintptr_t caller);
uintptr_t mmap_on_sbrk(wide_function *next, const uintptr_t *words, uintptr_t caller);

/* Returns the hook for makecontext(), which has too many arguments for a stub. For one libc only.
 */
uintptr_t mmap_hook_makecontext(uintptr_t original);

#endif
