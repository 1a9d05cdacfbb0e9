/* The memory through which the tracer hands chiri its records. Neither waits for the other. */
#ifndef TOOL_SOURCES_KERNEL_STOP_RING_H
#define TOOL_SOURCES_KERNEL_STOP_RING_H

#include <stdatomic.h>

#include "common/base/compiler.h"

enum stop_kind {
    STOP_SAMPLE,  /* followed by a record like the BPF copier's */
    STOP_BEGAN,   /* the thread is sampled by stops from now on */
    STOP_ENDED,   /* no longer */
    STOP_REFUSED, /* the process cannot be traced */
    STOP_PADDING, /* up to the ring's end */
};

struct stop_record {
    uint32_t kind;
    uint32_t size; /* with what follows */
    int32_t id;    /* of the thread or process */
    int32_t cause; /* of a refusal */
    int64_t time_ns;
    uint64_t unused;
};

enum { STOP_RING_BYTES = 8 << 20, STOP_RECORD_BYTES = 512 << 10 };

/* All zeroes is empty. */
struct stop_ring {
    _Atomic uint64_t head;
    _Atomic uint64_t tail;
    _Atomic uint64_t lost_samples;
    _Alignas(struct stop_record) char bytes[STOP_RING_BYTES];
};

/* Room for a record of that size, or NULL. */
struct stop_record *stop_ring_begin(struct stop_ring *ring, size_t most_bytes);
/* Makes it visible, with the `size` that it has now. */
void stop_ring_commit(struct stop_ring *ring, const struct stop_record *record);

/* The oldest record, or NULL. It holds until it is released. */
const struct stop_record *stop_ring_peek(struct stop_ring *ring);
void stop_ring_release(struct stop_ring *ring, const struct stop_record *record);

#endif
