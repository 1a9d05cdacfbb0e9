/* C++'s new and delete. A C++ library builds them on malloc, whose hooks then see the blocks; but
 * jemalloc and tcmalloc bring their own. A C program has none to hide until it loads a plugin:
 * there these are built on malloc too. */
#include <stdlib.h>

#include "agent/heap/hooks/stubs.h"
#include "common/base/registry.h"

enum { IS_ALIGNED = 1, IS_NOTHROW = 2 };

struct operator_hook {
    struct hook hook; /* without a next when the program began with no C++ library */
    bool is_allocators_own;
};

/* A row of the registry, whose rows cannot change. */
struct operator_row {
    struct operator_hook *hook;
};

REGISTRY_DECLARE(chiri_operators, struct operator_row);

__attribute__((constructor(102))) static void on_load(void)
{
    REGISTRY_EACH(chiri_operators, row) {
        struct operator_hook *each = (*row)->hook;
        each->hook.next = hook_find(each->hook.name, 0);
        each->is_allocators_own = hook_is_in(&hook_malloc_library, (uintptr_t)each->hook.next);
        if (each->is_allocators_own && each->hook.name[2] == 'n')
            each->hook.next = stubs_guard_nesting(each->hook.next);
    }
}

/* Only the C++ library can call the program's new_handler and throw. A program that has none by now
 * could not catch bad_alloc either. */
static hooked_function *find_in_cxx_library(const char *name, uintptr_t caller)
{
    hooked_function *function = hook_find(name, caller);
    void *library = function ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY);
    return library ? (hooked_function *)dlsym(library, name) : function;
}

__attribute__((noinline)) static void *new_by_malloc(size_t size, uintptr_t second, uintptr_t third,
                                                     const char *name, int traits, uintptr_t caller)
{
    size_t bytes = GREATER(size, 1);
    void *block = NULL;
    if (!(traits & IS_ALIGNED))
        block = malloc(bytes);
    else if (posix_memalign(&block, GREATER(second, sizeof(void *)), bytes) != 0)
        block = NULL;
    hooked_function *function = block ? NULL : find_in_cxx_library(name, caller);
    if (!block && !function && !(traits & IS_NOTHROW))
        __builtin_trap();
    return function ? function(size, second, third) : block;
}

HOOK_INLINE void *on_new(const struct operator_hook *which, int traits, size_t size,
                         uintptr_t second, uintptr_t third)
{
    /* jemalloc builds these on aligned_alloc(), whose hook must not give the block a second chance.
     */
    if ((traits & IS_ALIGNED) && which->is_allocators_own)
        return heap_skips(size) ? hook_call(&which->hook, size, second, third)
                                : hook_allocate(size, second, third, &which->hook, size, CALLER());
    if (which->is_allocators_own)
        return hook_on_allocation(&which->hook, size, size, second, third);
    if (LIKELY(which->hook.next))
        return which->hook.next(size, second, third);
    return new_by_malloc(size, second, third, which->hook.name, traits, CALLER());
}

HOOK_INLINE void on_delete(const struct operator_hook *which, void *address, uintptr_t second,
                           uintptr_t third)
{
    if (which->is_allocators_own)
        hook_on_release(&which->hook, address, second, third);
    else if (LIKELY(which->hook.next))
        which->hook.next((uintptr_t)address, second, third);
    else
        free(address);
}

#define DEFINE_HOOK(name)                                                                      \
    static struct operator_hook hook##name = { { NULL, &hook_malloc_library, #name }, false }; \
    static const struct operator_row row##name = { &hook##name };                              \
    REGISTRY_ADD(chiri_operators, row##name)

#define DEFINE_NEW(name, traits)                                         \
    DEFINE_HOOK(name);                                                   \
    EXPORTED void *name(size_t size, uintptr_t second, uintptr_t third); \
    void *name(size_t size, uintptr_t second, uintptr_t third)           \
    {                                                                    \
        return on_new(&hook##name, traits, size, second, third);         \
    }

#define DEFINE_DELETE(name)                                               \
    DEFINE_HOOK(name);                                                    \
    EXPORTED void name(void *address, uintptr_t second, uintptr_t third); \
    void name(void *address, uintptr_t second, uintptr_t third)           \
    {                                                                     \
        on_delete(&hook##name, address, second, third);                   \
    }

DEFINE_NEW(_Znwm, 0)
DEFINE_NEW(_Znam, 0)
DEFINE_NEW(_ZnwmRKSt9nothrow_t, IS_NOTHROW)
DEFINE_NEW(_ZnamRKSt9nothrow_t, IS_NOTHROW)
DEFINE_NEW(_ZnwmSt11align_val_t, IS_ALIGNED)
DEFINE_NEW(_ZnamSt11align_val_t, IS_ALIGNED)
DEFINE_NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, IS_ALIGNED | IS_NOTHROW)
DEFINE_NEW(_ZnamSt11align_val_tRKSt9nothrow_t, IS_ALIGNED | IS_NOTHROW)

DEFINE_DELETE(_ZdlPv)
DEFINE_DELETE(_ZdaPv)
DEFINE_DELETE(_ZdlPvm)
DEFINE_DELETE(_ZdaPvm)
DEFINE_DELETE(_ZdlPvRKSt9nothrow_t)
DEFINE_DELETE(_ZdaPvRKSt9nothrow_t)
DEFINE_DELETE(_ZdlPvSt11align_val_t)
DEFINE_DELETE(_ZdaPvSt11align_val_t)
DEFINE_DELETE(_ZdlPvmSt11align_val_t)
DEFINE_DELETE(_ZdaPvmSt11align_val_t)
DEFINE_DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
DEFINE_DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
