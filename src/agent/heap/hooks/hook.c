#include "agent/heap/hooks/hook.h"

#include <errno.h>
#include <link.h>

#include "agent/runtime/modules.h"

struct allocator hook_malloc_library = { .kind = BLOCK_MALLOC };
struct allocator hook_collector_library = { .kind = BLOCK_COLLECTED };

/* The allocator that a hook has called. An exception may leave it set, so it only counts for calls
 * that come from that allocator, or through its jumps, and the next one that does not clears it. */
static THREAD_LOCAL const struct allocator *entered;

void hook_locate(struct allocator *allocator, const void *function)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)function, &found) != 0)
        return;
    allocator->start = (uintptr_t)found.dlfo_map_start;
    allocator->size = (uintptr_t)found.dlfo_map_end - allocator->start;
}

static void *open_library_at(const void *address, int flags)
{
    struct dl_find_object found;
    if (!address || _dl_find_object((void *)address, &found) != 0)
        return NULL;
    return dlopen(found.dlfo_link_map->l_name, RTLD_LAZY | RTLD_NOLOAD | flags);
}

static void *find_beside(uintptr_t caller, const char *name)
{
    void *library = open_library_at((void *)caller, 0);
    void *function = library ? dlsym(library, name) : NULL;
    if (modules_is_in_agent((uintptr_t)function))
        function = NULL;
    open_library_at(function, RTLD_NODELETE);
    if (library)
        dlclose(library);
    return function;
}

hooked_function *hook_find(const char *name, uintptr_t caller)
{
    int saved_errno = errno;
    void *function = dlsym(RTLD_NEXT, name);
    if (!function && caller)
        function = find_beside(caller, name);
    /* A look-up that succeeds takes the error away, which is not the program's to see. */
    if (!function)
        (void)!dlsym(RTLD_NEXT, "malloc");
    errno = saved_errno;
    return (hooked_function *)function;
}

static inline bool is_nested(const struct hook *hook, uintptr_t caller)
{
    return UNLIKELY(entered == hook->allocator) &&
           (hook_is_in(hook->allocator, caller) || modules_is_in_agent(caller));
}

void *hook_call(const struct hook *hook, uintptr_t first, uintptr_t second, uintptr_t third)
{
    /* The calls that are not recorded must not bring the next sample nearer. */
    size_t bytes_left = sampling_bytes_left;
    entered = hook->allocator;
    void *result = hook->next(first, second, third);
    entered = NULL;
    sampling_bytes_left = bytes_left;
    return result;
}

void *hook_allocate(uintptr_t first, uintptr_t second, uintptr_t third, const struct hook *hook,
                    size_t size, uintptr_t caller)
{
    if (is_nested(hook, caller))
        return hook->next(first, second, third);
    return heap_add_block(hook_call(hook, first, second, third), size, hook->allocator->kind,
                          caller);
}

void *hook_resize(void *old, size_t size, uintptr_t third, const struct hook *hook,
                  bool is_passed_over, uintptr_t caller)
{
    if (is_nested(hook, caller))
        return hook->next((uintptr_t)old, size, third);
    enum block_kind kind = hook->allocator->kind;
    struct heap_resize resize = heap_begin_resize(old, kind);
    void *block = hook_call(hook, (uintptr_t)old, size, third);
    /* A size of 0 may free the block and give NULL; any other NULL has left it alone. */
    heap_end_resize(&resize, block || !size);
    return is_passed_over ? block : heap_add_block(block, size, kind, caller);
}

void hook_release(void *address, uintptr_t second, uintptr_t third, const struct hook *hook)
{
    /* The allocator is about to read the block's header, and can wait for it while we do. */
    __builtin_prefetch((char *)address - sizeof(size_t));
    heap_remove_block(address, hook->allocator->kind);
    hook->next((uintptr_t)address, second, third);
}
