/* Picks allocations by their bytes: each byte is picked with the same odds, and a block that has a
 * picked byte stands for as many as make the totals right on average. A block has one byte more
 * than its size, so that empty ones are counted too.
 *
 * Unless the user fixes the interval, it starts at one byte and doubles every few hundred samples,
 * so that a short run is not left with a handful. The arithmetic is in integers, which neither
 * depend on the program's floating-point modes nor raise its flags. Async-signal-safe. */
#ifndef AGENT_HEAP_SAMPLING_H
#define AGENT_HEAP_SAMPLING_H

#include "agent/runtime/export.h"
#include "common/spool/heap.h"

extern THREAD_LOCAL size_t sampling_bytes_left __attribute__((visibility("hidden")));

static inline bool sampling_skips(size_t size)
{
    if (UNLIKELY(size >= sampling_bytes_left))
        return false;
    sampling_bytes_left -= size + 1;
    return true;
}

/* A thread's own. */
struct sampler {
    uint64_t random;
    uint8_t halvings; /* of the full interval, when the distance to the next sample was drawn */
};

enum { SAMPLING_MOST_HALVINGS = 15 };

/* What a block stands for. */
struct weight {
    int64_t bytes;
    int64_t count; /* in HEAP_COUNT_ONE */
};

void sampling_start(const struct recording_settings *settings);
/* Sets the calling thread's distance to its next sample. */
void sampling_draw(struct sampler *sampler);
struct weight sampling_weigh(uint64_t size, unsigned halvings);

#endif
