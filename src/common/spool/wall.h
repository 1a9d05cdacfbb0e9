/* What wall time adds to a spool. A thread's running time is its CPU samples; the rest are samples
 * of METER_WALL whose stacks end in the frame of a wait. */
#ifndef COMMON_SPOOL_WALL_H
#define COMMON_SPOOL_WALL_H

#include "common/spool/frame_word.h"

enum wait_kind {
    WAIT_OTHER,
    WAIT_CPU, /* ready to run; without a stack, it is where the thread's nearest sample is */
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_LOCK,   /* that another thread holds */
    WAIT_PARKED, /* for a condition, a queue, a semaphore, or the end of a thread */
    WAIT_CHILD,
    WAIT_GVL,
    WAIT_GC,   /* for the GVL, while its holder collects; or for another Ractor's collection */
    WAIT_IDLE, /* a thread of a VM's own, with none of the program's work */
    WAIT_KIND_COUNT
};

struct wait_frame {
    enum wait_kind kind;
    uint32_t holder; /* the id of the thread that has what is waited for, or 0 */
    bool is_holder_blocked;
};

/* Payloads of FRAME_PSEUDO. */
enum {
    /* Ends a sample of no value: its thread ran there with a mutex that others were waiting for. */
    PSEUDO_HOLDING = 255,
    PSEUDO_FIRST_WAIT = 256,
};
enum { WAIT_BLOCKED_SHIFT = 16, WAIT_HOLDER_SHIFT = 17 };

static inline frame_word wait_frame_word(struct wait_frame wait)
{
    return frame_make(FRAME_PSEUDO, (PSEUDO_FIRST_WAIT + wait.kind) |
                                        (uint64_t)wait.is_holder_blocked << WAIT_BLOCKED_SHIFT |
                                        (uint64_t)wait.holder << WAIT_HOLDER_SHIFT);
}

/* False for any other frame. */
static inline bool wait_frame_read(frame_word word, struct wait_frame *wait)
{
    uint32_t kind = (uint16_t)word - (uint32_t)PSEUDO_FIRST_WAIT;
    if (frame_kind_of(word) != FRAME_PSEUDO || kind >= WAIT_KIND_COUNT)
        return false;
    *wait = (struct wait_frame){ kind, (uint32_t)(word >> WAIT_HOLDER_SHIFT),
                                 word >> WAIT_BLOCKED_SHIFT & 1 };
    return true;
}

#endif
