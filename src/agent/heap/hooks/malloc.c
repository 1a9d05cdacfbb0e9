/* The malloc family, in front of whichever library implements it. What is built on these, such as
 * strdup() and reallocarray(), comes here by itself. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "agent/heap/hooks/redirect.h"
#include "agent/heap/hooks/stubs.h"

enum {
    MALLOC,
    CALLOC,
    REALLOC,
    FREE,
    POSIX_MEMALIGN,
    ALIGNED_ALLOC,
    MEMALIGN,
    VALLOC,
    PVALLOC,
    HOOK_COUNT
};
enum { EARLY_BYTES = 8192, EARLY_ALIGNMENT = 16 };

static hooked_function first_malloc, first_calloc, first_realloc, first_free;

static struct hook hooks[HOOK_COUNT] = {
    [MALLOC] = { first_malloc, &hook_malloc_library, "malloc" },
    [CALLOC] = { first_calloc, &hook_malloc_library, "calloc" },
    [REALLOC] = { first_realloc, &hook_malloc_library, "realloc" },
    [FREE] = { first_free, &hook_malloc_library, "free" },
    [POSIX_MEMALIGN] = { NULL, &hook_malloc_library, "posix_memalign" },
    [ALIGNED_ALLOC] = { NULL, &hook_malloc_library, "aligned_alloc" },
    [MEMALIGN] = { NULL, &hook_malloc_library, "memalign" },
    [VALLOC] = { NULL, &hook_malloc_library, "valloc" },
    [PVALLOC] = { NULL, &hook_malloc_library, "pvalloc" },
};

/* Serves dlsym(), should it allocate while it looks for the allocator. Never reused, so zeroed. */
static _Alignas(EARLY_ALIGNMENT) char early_memory[EARLY_BYTES];
static size_t early_used;
static bool is_finding;
static bool is_found;

static bool is_early(const void *address)
{
    return (uintptr_t)address - (uintptr_t)early_memory < EARLY_BYTES;
}

static void *allocate_early(size_t size)
{
    if (size >= EARLY_BYTES - early_used) {
        errno = ENOMEM;
        return NULL;
    }
    void *block = early_memory + early_used;
    early_used += align_up(size + 1, EARLY_ALIGNMENT);
    return block;
}

/* The first call comes before there is a second thread. False while it is under way. */
static bool find_allocator(void)
{
    if (is_found || is_finding)
        return is_found;
    is_finding = true;
    hooked_function *found[HOOK_COUNT];
    for (size_t i = 0; i < HOOK_COUNT; i++)
        found[i] = hook_find(hooks[i].name, 0);
    for (size_t i = 0; i < HOOK_COUNT; i++)
        hooks[i].next = i == FREE ? found[i] : stubs_guard_nesting(found[i]);
    hook_locate(&hook_malloc_library, (void *)found[MALLOC]);
    return is_found = true;
}

/* Ahead of the agent's own start, and of the other hooks'. */
__attribute__((constructor(101))) static void on_load(void)
{
    find_allocator();
}

static void *first_malloc(uintptr_t size, uintptr_t second, uintptr_t third)
{
    return find_allocator() ? hooks[MALLOC].next(size, second, third) : allocate_early(size);
}

static void *first_calloc(uintptr_t count, uintptr_t size, uintptr_t third)
{
    return find_allocator() ? hooks[CALLOC].next(count, size, third)
                            : allocate_early(hook_multiply(count, size));
}

static void *first_realloc(uintptr_t old, uintptr_t size, uintptr_t third)
{
    return find_allocator() ? hooks[REALLOC].next(old, size, third) : allocate_early(size);
}

static void *first_free(uintptr_t address, uintptr_t second, uintptr_t third)
{
    return find_allocator() ? hooks[FREE].next(address, second, third) : NULL;
}

__attribute__((noinline)) static void *move_early_block(const char *old, size_t size)
{
    void *block = hooks[MALLOC].next(size, 0, 0);
    if (block)
        memmove(block, old, LESSER(size, (size_t)(early_memory + EARLY_BYTES - old)));
    return block;
}

EXPORTED void *malloc(size_t size)
{
    return hook_on_allocation(&hooks[MALLOC], size, size, 0, 0);
}

__attribute__((noinline)) static void *calloc_for_loader(size_t count, size_t size)
{
    redirect_new_libraries();
    return hook_on_allocation(&hooks[CALLOC], hook_multiply(count, size), count, size, 0);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    if (redirect_is_due(size, CALLER()))
        return calloc_for_loader(count, size);
    return hook_on_allocation(&hooks[CALLOC], hook_multiply(count, size), count, size, 0);
}

EXPORTED void *realloc(void *old, size_t size)
{
    if (UNLIKELY(is_early(old)))
        return move_early_block(old, size);
    return hook_on_resize(&hooks[REALLOC], old, size, 0);
}

EXPORTED void free(void *address)
{
    if (LIKELY(!is_early(address)))
        hook_on_release(&hooks[FREE], address, 0, 0);
}

/* C23's, which an allocator may implement without calling free(). The size is only a hint. */
EXPORTED void free_sized(void *address, size_t size);
EXPORTED void free_aligned_sized(void *address, size_t alignment, size_t size);

void free_sized(void *address, size_t size)
{
    (void)size;
    free(address);
}

void free_aligned_sized(void *address, size_t alignment, size_t size)
{
    (void)alignment;
    free_sized(address, size);
}

HOOK_INLINE void *allocate_aligned(size_t which, size_t size, uintptr_t first, uintptr_t second)
{
    if (UNLIKELY(!is_found) && !find_allocator())
        return NULL;
    return hook_on_allocation(&hooks[which], size, first, second, 0);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate_aligned(ALIGNED_ALLOC, size, alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(MEMALIGN, size, alignment, size);
}

EXPORTED void *valloc(size_t size)
{
    return allocate_aligned(VALLOC, size, size, 0);
}

EXPORTED void *pvalloc(size_t size)
{
    return allocate_aligned(PVALLOC, size, size, 0);
}

static int call_posix_memalign(void **block, size_t alignment, size_t size)
{
    return ((__typeof__(&posix_memalign))(void (*)(void))hooks[POSIX_MEMALIGN].next)(
        block, alignment, size);
}

/* In the shape of the others. */
static void *posix_memalign_block(uintptr_t failure, uintptr_t alignment, uintptr_t size)
{
    void *block = NULL;
    *(int *)failure = call_posix_memalign(&block, alignment, size);
    return *(int *)failure ? NULL : block;
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size)
{
    static const struct hook reshaped = { posix_memalign_block, &hook_malloc_library };
    if (UNLIKELY(!is_found) && !find_allocator())
        return ENOMEM;
    if (LIKELY(heap_skips(size)))
        return call_posix_memalign(result, alignment, size);
    int failure = 0;
    void *block = hook_allocate((uintptr_t)&failure, alignment, size, &reshaped, size, CALLER());
    if (!failure)
        *result = block;
    return failure;
}
