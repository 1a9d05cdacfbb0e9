/* The Boehm collector, as a shared library. Few of its blocks are freed by a call: after each
 * collection, those that it has not marked are removed. */
#include "agent/heap/hooks/hook.h"

enum {
    INIT,
    MALLOC,
    MALLOC_ATOMIC,
    MALLOC_UNCOLLECTABLE,
    MALLOC_ATOMIC_UNCOLLECTABLE,
    MALLOC_IGNORE_OFF_PAGE,
    MALLOC_ATOMIC_IGNORE_OFF_PAGE,
    MEMALIGN,
    REALLOC,
    FREE,
    SET_LISTENER,
    BASE,
    IS_MARKED,
    FUNCTION_COUNT
};

/* Of its enum GC_EventType. */
enum { EVENT_RECLAIM_END = 4 };

typedef void listener_function(int event);

static struct hook hooks[FUNCTION_COUNT] = {
    [INIT] = { .name = "GC_init" },
    [MALLOC] = { .name = "GC_malloc" },
    [MALLOC_ATOMIC] = { .name = "GC_malloc_atomic" },
    [MALLOC_UNCOLLECTABLE] = { .name = "GC_malloc_uncollectable" },
    [MALLOC_ATOMIC_UNCOLLECTABLE] = { .name = "GC_malloc_atomic_uncollectable" },
    [MALLOC_IGNORE_OFF_PAGE] = { .name = "GC_malloc_ignore_off_page" },
    [MALLOC_ATOMIC_IGNORE_OFF_PAGE] = { .name = "GC_malloc_atomic_ignore_off_page" },
    [MEMALIGN] = { .name = "GC_memalign" },
    [REALLOC] = { .name = "GC_realloc" },
    [FREE] = { .name = "GC_free" },
    [SET_LISTENER] = { .name = "GC_set_on_collection_event" },
    [BASE] = { .name = "GC_base" },
    [IS_MARKED] = { .name = "GC_is_marked" },
};

static _Atomic bool is_found;
static _Atomic(listener_function *) programs_listener;

/* A block whose page has been given back has no base, and no mark to ask for. */
static bool is_alive(void *address)
{
    void *base = hooks[BASE].next((uintptr_t)address, 0, 0);
    return base && (int)(uintptr_t)hooks[IS_MARKED].next((uintptr_t)base, 0, 0);
}

/* Called with the collector's lock. */
static void on_event(int event)
{
    if (event == EVENT_RECLAIM_END && heap_is_on())
        heap_sweep(is_alive);
    listener_function *listener = programs_listener;
    if (listener)
        listener(event);
}

static bool can_listen(void)
{
    return hooks[SET_LISTENER].next && hooks[BASE].next && hooks[IS_MARKED].next;
}

/* `caller` is 0 when the agent is loaded; a collector that comes later is found at its first use.
 */
static void find_collector(uintptr_t caller)
{
    hooked_function *first = hook_find(hooks[MALLOC].name, caller);
    if (!first)
        return;
    hook_locate(&hook_collector_library, (void *)first);
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        hooks[i].allocator = &hook_collector_library;
        hooks[i].next = hook_find(hooks[i].name, (uintptr_t)first);
    }
    is_found = true;
    if (can_listen())
        hooks[SET_LISTENER].next((uintptr_t)on_event, 0, 0);
}

__attribute__((constructor(102))) static void on_load(void)
{
    find_collector(0);
}

/* NULL for a program that has found one of these functions without having a collector. */
HOOK_INLINE const struct hook *hook_of(size_t which)
{
    if (UNLIKELY(!atomic_load_explicit(&is_found, memory_order_acquire)))
        find_collector(CALLER());
    return hooks[which].next ? &hooks[which] : NULL;
}

HOOK_INLINE void *allocate(size_t which, size_t size)
{
    const struct hook *hook = hook_of(which);
    return hook ? hook_on_allocation(hook, size, size, 0, 0) : NULL;
}

#define DEFINE_ALLOCATOR(name, which) \
    EXPORTED void *name(size_t size); \
    void *name(size_t size)           \
    {                                 \
        return allocate(which, size); \
    }

DEFINE_ALLOCATOR(GC_malloc, MALLOC)
DEFINE_ALLOCATOR(GC_malloc_atomic, MALLOC_ATOMIC)
DEFINE_ALLOCATOR(GC_malloc_uncollectable, MALLOC_UNCOLLECTABLE)
DEFINE_ALLOCATOR(GC_malloc_atomic_uncollectable, MALLOC_ATOMIC_UNCOLLECTABLE)
DEFINE_ALLOCATOR(GC_malloc_ignore_off_page, MALLOC_IGNORE_OFF_PAGE)
DEFINE_ALLOCATOR(GC_malloc_atomic_ignore_off_page, MALLOC_ATOMIC_IGNORE_OFF_PAGE)

EXPORTED void GC_init(void);
EXPORTED void *GC_memalign(size_t alignment, size_t size);
EXPORTED void *GC_realloc(void *old, size_t size);
EXPORTED void GC_free(void *address);
EXPORTED void GC_set_on_collection_event(listener_function *listener);
EXPORTED listener_function *GC_get_on_collection_event(void);

/* Finds a collector that came late before it maps its first heap, which is then left out. */
void GC_init(void)
{
    const struct hook *hook = hook_of(INIT);
    if (hook)
        hook->next(0, 0, 0);
}

/* This and the next call the others, which must find them entered even when they are not sampled.
 */
void *GC_memalign(size_t alignment, size_t size)
{
    const struct hook *hook = hook_of(MEMALIGN);
    if (hook && heap_skips(size))
        return hook_call(hook, alignment, size, 0);
    return hook ? hook_allocate(alignment, size, 0, hook, size, CALLER()) : NULL;
}

void *GC_realloc(void *old, size_t size)
{
    const struct hook *hook = hook_of(REALLOC);
    return hook ? hook_resize(old, size, 0, hook, heap_skips(size), CALLER()) : NULL;
}

void GC_free(void *address)
{
    const struct hook *hook = hook_of(FREE);
    if (hook)
        hook_on_release(hook, address, 0, 0);
}

void GC_set_on_collection_event(listener_function *listener)
{
    const struct hook *hook = hook_of(SET_LISTENER);
    programs_listener = listener;
    if (hook && !can_listen())
        hook->next((uintptr_t)listener, 0, 0);
}

listener_function *GC_get_on_collection_event(void)
{
    return programs_listener;
}
