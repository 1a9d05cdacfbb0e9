#include "agent/api/spans/pool.h"

#include "common/base/system_call.h"

/* A handle is the session's epoch, the count of its place's uses, and the place. */
enum { PLACE_BITS = 14, USE_BITS = 32, EPOCH_BITS = 16, PLACES = 1 << PLACE_BITS };
enum { NEAR_PLACES = 8, MOST_STRETCHES = 16 };

/* In place of a handle, while one thread begins or ends the span. */
#define CHANGING UINT64_MAX

struct pool {
    _Atomic uint32_t next_stretch;
    _Alignas(64) struct open_span spans[PLACES];
};

static _Atomic(struct pool *) pool;

bool pool_prepare(void)
{
    struct pool *fresh = pool ? NULL : system_map_zeroes(sizeof *fresh);
    struct pool *none = NULL;
    if (fresh && !atomic_compare_exchange_strong(&pool, &none, fresh))
        system_unmap(fresh, sizeof *fresh);
    return pool != NULL;
}

void pool_forget(void)
{
    struct pool *old = atomic_exchange(&pool, NULL);
    if (old)
        system_unmap(old, sizeof *old);
}

static bool try_to_take(struct open_span *span, uint64_t handle, uint32_t *hint)
{
    if (handle == CHANGING || !atomic_compare_exchange_strong(&span->handle, &handle, CHANGING))
        return false;
    *hint = (uint32_t)(span - pool->spans);
    span->uses = GREATER(span->uses + 1, 1);
    uint64_t epoch = session->epoch % (1 << EPOCH_BITS);
    atomic_store_explicit(&span->handle, (epoch << USE_BITS | span->uses) << PLACE_BITS | *hint,
                          memory_order_release);
    return true;
}

struct open_span *pool_take(uint32_t *hint, bool *has_evicted)
{
    struct open_span *oldest = NULL;
    uint32_t first = *hint;
    for (int stretch = 0; stretch < MOST_STRETCHES; stretch++) {
        for (uint32_t place = first; place < first + NEAR_PLACES; place++) {
            struct open_span *span = &pool->spans[place % PLACES];
            if (!atomic_load_explicit(&span->handle, memory_order_relaxed) &&
                try_to_take(span, 0, hint))
                return span;
            if (!oldest || span->began_ns < oldest->began_ns)
                oldest = span;
        }
        first = (atomic_fetch_add(&pool->next_stretch, NEAR_PLACES) + NEAR_PLACES) % PLACES;
    }
    *has_evicted = true;
    return try_to_take(oldest, oldest->handle, hint) ? oldest : NULL;
}

struct open_span *pool_find(uint64_t handle)
{
    struct open_span *span =
        handle && handle != CHANGING && pool ? &pool->spans[handle % PLACES] : NULL;
    return span && atomic_load_explicit(&span->handle, memory_order_acquire) == handle ? span
                                                                                       : NULL;
}

struct open_span *pool_close(uint64_t handle)
{
    struct open_span *span = pool_find(handle);
    return span && atomic_compare_exchange_strong(&span->handle, &handle, CHANGING) ? span : NULL;
}

void pool_release(struct open_span *span, uint32_t *hint)
{
    *hint = (uint32_t)(span - pool->spans);
    atomic_store_explicit(&span->handle, 0, memory_order_release);
}
