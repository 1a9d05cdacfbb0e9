#include "tool/sources/kernel/stop_ring.h"

_Static_assert(STOP_RING_BYTES % sizeof(struct stop_record) == 0, "a padding record always fits");

static struct stop_record *record_at(struct stop_ring *ring, uint64_t position)
{
    return (struct stop_record *)(ring->bytes + position % STOP_RING_BYTES);
}

struct stop_record *stop_ring_begin(struct stop_ring *ring, size_t most_bytes)
{
    size_t to_end = STOP_RING_BYTES - ring->head % STOP_RING_BYTES;
    size_t padding = to_end < most_bytes ? to_end : 0;
    if (ring->head - ring->tail + padding + most_bytes > STOP_RING_BYTES)
        return NULL;
    if (padding) {
        *record_at(ring, ring->head) = (struct stop_record){ STOP_PADDING, (uint32_t)padding };
        ring->head += padding;
    }
    return record_at(ring, ring->head);
}

void stop_ring_commit(struct stop_ring *ring, const struct stop_record *record)
{
    ring->head += align_up(record->size, sizeof *record);
}

const struct stop_record *stop_ring_peek(struct stop_ring *ring)
{
    while (ring->tail != ring->head) {
        const struct stop_record *record = record_at(ring, ring->tail);
        if (record->kind != STOP_PADDING)
            return record;
        stop_ring_release(ring, record);
    }
    return NULL;
}

void stop_ring_release(struct stop_ring *ring, const struct stop_record *record)
{
    ring->tail += align_up(record->size, sizeof *record);
}
