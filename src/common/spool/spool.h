/* A spool's file and its space. Async-signal-safe and lock-free. */
#ifndef COMMON_SPOOL_SPOOL_H
#define COMMON_SPOOL_SPOOL_H

#include "common/spool/format.h"

struct spool_origin {
    uint32_t pid;
    uint32_t forked_from;
    bool is_from_start;
    const char *program;
};

/* Makes the next spool of a recording. It lives on in its mapping: no descriptor stays open. A
 * failure gives NULL, and is counted in the recording. */
struct spool_header *spool_create(struct recording *recording, const char *folder,
                                  const struct spool_origin *origin);
void spool_close(struct spool_header *spool);

/* Zeroed space that is safe to write even when the disk is full; or 0. `alignment` is a power of
 * two, at least SPOOL_UNIT_BYTES. */
spool_ref spool_allocate(struct spool_header *spool, size_t size, size_t alignment);

static inline void *spool_at(struct spool_header *spool, spool_ref ref)
{
    return (char *)spool + (size_t)ref * SPOOL_UNIT_BYTES;
}

static inline void spool_count(struct spool_header *spool, enum spool_counter counter,
                               int64_t amount)
{
    atomic_fetch_add_explicit(&spool->counters[counter], amount, memory_order_relaxed);
}

static inline void spool_set(struct spool_header *spool, enum spool_counter counter, int64_t value)
{
    atomic_store_explicit(&spool->counters[counter], value, memory_order_relaxed);
}

/* Makes `ref` the head of a list, with `previous`, a field of it, leading to the rest. */
void spool_publish(_Atomic spool_ref *head, spool_ref ref, spool_ref *previous);

#endif
