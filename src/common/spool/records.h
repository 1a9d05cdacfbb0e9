/* A pass over a spool's records by their own writer's side, while nobody writes. Async-signal-safe.
 */
#ifndef COMMON_SPOOL_RECORDS_H
#define COMMON_SPOOL_RECORDS_H

#include "common/spool/spool.h"

/* The order is not that of time. */
static inline void records_each(struct spool_header *spool,
                                void (*visit)(void *context, const struct record_head *record),
                                void *context)
{
    const struct spool_chunk *chunk;
    for (spool_ref ref = spool->last_chunk; ref; ref = chunk->previous) {
        chunk = spool_at(spool, ref);
        const struct record_head *head;
        for (uint32_t offset = 0; offset < chunk->committed;
             offset += sizeof *head + align_up(head->size, SPOOL_UNIT_BYTES)) {
            head = (const void *)((const char *)(chunk + 1) + offset);
            visit(context, head);
        }
    }
}

#endif
