#include "agent/heap/hooks/hook.h"

#include <errno.h>
#include <link.h>

#include "agent/runtime/modules.h"

struct allocator hook_malloc_library = { .kind = BLOCK_MALLOC };
struct allocator hook_collector_library = { .kind = BLOCK_COLLECTED };
struct allocator hook_libraries[HOOK_MOST_LIBRARIES];
_Atomic size_t hook_library_count;

/* The allocator that a hook has called. An exception may leave it set, so it only counts for calls
 * that come from an allocator, or through its jumps, and the next one that does not clears it. */
static THREAD_LOCAL const struct allocator *entered;

size_t hook_add_library(uintptr_t start, size_t size)
{
    size_t index = 0;
    while (index < hook_library_count && hook_libraries[index].size)
        index++;
    if (index == HOOK_MOST_LIBRARIES)
        return index;
    hook_libraries[index].start = start;
    atomic_thread_fence(memory_order_release);
    hook_libraries[index].size = size;
    hook_library_count += index == hook_library_count;
    return index;
}

bool hook_is_in_library(uintptr_t address)
{
    for (size_t i = 0; i < hook_library_count; i++) {
        if (hook_is_in(&hook_libraries[i], address))
            return true;
    }
    return false;
}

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

/* A look-up that succeeds does that. */
void hook_clear_loader_error(void)
{
    (void)!dlsym(RTLD_NEXT, "malloc");
}

hooked_function *hook_find(const char *name, uintptr_t caller)
{
    int saved_errno = errno;
    void *function = dlsym(RTLD_NEXT, name);
    if (!function && caller)
        function = find_beside(caller, name);
    if (!function)
        hook_clear_loader_error();
    errno = saved_errno;
    return (hooked_function *)function;
}

inline bool hook_is_nested(const struct allocator *allocator, uintptr_t caller)
{
    return UNLIKELY(entered == allocator) &&
           (hook_is_in(allocator, caller) || modules_is_in_agent(caller) ||
            hook_is_in_library(caller));
}

size_t hook_enter(const struct allocator *allocator)
{
    entered = allocator;
    return sampling_bytes_left;
}

/* The calls that were not recorded must not bring the next sample nearer. */
void hook_leave(size_t bytes_left)
{
    entered = NULL;
    sampling_bytes_left = bytes_left;
}

void *hook_call(const struct hook *hook, uintptr_t first, uintptr_t second, uintptr_t third)
{
    size_t bytes_left = hook_enter(hook->allocator);
    void *result = hook->next(first, second, third);
    hook_leave(bytes_left);
    return result;
}

void *hook_allocate(uintptr_t first, uintptr_t second, uintptr_t third, const struct hook *hook,
                    size_t size, uintptr_t caller)
{
    if (hook_is_nested(hook->allocator, caller))
        return hook->next(first, second, third);
    return heap_add_block(hook_call(hook, first, second, third), size, hook->allocator->kind,
                          caller);
}

void *hook_resize(void *old, size_t size, uintptr_t third, const struct hook *hook, bool is_skipped,
                  uintptr_t caller)
{
    if (hook_is_nested(hook->allocator, caller))
        return hook->next((uintptr_t)old, size, third);
    enum block_kind kind = hook->allocator->kind;
    struct heap_resize resize = heap_begin_resize(old, kind);
    void *block = hook_call(hook, (uintptr_t)old, size, third);
    /* A size of 0 may free the block and give NULL; any other NULL has left it alone. */
    heap_end_resize(&resize, block || !size);
    return is_skipped ? block : heap_add_block(block, size, kind, caller);
}

void hook_release(void *address, uintptr_t second, uintptr_t third, const struct hook *hook)
{
    /* The allocator is about to read the block's header, and can wait for it while we do. */
    __builtin_prefetch((char *)address - sizeof(size_t));
    heap_remove_block(address, hook->allocator->kind);
    hook->next((uintptr_t)address, second, third);
}
