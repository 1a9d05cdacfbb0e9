/* What wall time adds to a spool. A thread's running time is its CPU samples; the rest are samples
 * of METER_WALL whose stacks end in the frame of a wait. */
#ifndef COMMON_SPOOL_WALL_H
#define COMMON_SPOOL_WALL_H

#include "common/spool/format.h"
#include "common/spool/watch_slots.h"

enum wait_kind {
    WAIT_OTHER,
    WAIT_CPU, /* ready to run; without a stack, it is where the thread's nearest sample is */
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_LOCK,   /* that another thread holds */
    WAIT_PARKED, /* for a condition, a queue, a semaphore, or the end of a thread */
    WAIT_CHILD,
    WAIT_GVL,
    WAIT_GIL,
    WAIT_GC,   /* for the GVL, while its holder collects; or for another Ractor's collection */
    WAIT_IDLE, /* a thread of a VM's own, with none of the program's work */
    WAIT_KIND_COUNT
};

/* How the holder stood when the wait was seen. */
enum holder_state {
    HOLDER_RUNNING,
    HOLDER_BLOCKED,
    HOLDER_IN_MUTEX, /* running with a pthread mutex, which it may hold for only a moment */
};

struct wait_frame {
    enum wait_kind kind;
    uint32_t holder; /* the id of the thread that has what is waited for, or 0 */
    enum holder_state holder_state;
};

/* It has no contents, and says that its spool has only the waits of a process, seen from outside.
 * The CPU samples are in another. */
enum { RECORD_WAITS_ONLY = RECORD_FIRST_KERNEL + 16 };

/* Payloads of FRAME_PSEUDO. */
enum {
    /* Ends a sample of no value: its thread ran there with a mutex that others were waiting for. */
    PSEUDO_HOLDING = 255,
    PSEUDO_FIRST_WAIT = 256,
};
enum { WAIT_STATE_SHIFT = 16, WAIT_HOLDER_SHIFT = 24 };

static inline frame_word wait_frame_word(struct wait_frame wait)
{
    return frame_make(FRAME_PSEUDO, (PSEUDO_FIRST_WAIT + wait.kind) |
                                        (uint64_t)wait.holder_state << WAIT_STATE_SHIFT |
                                        (uint64_t)wait.holder << WAIT_HOLDER_SHIFT);
}

/* False for any other frame. */
static inline bool wait_frame_read(frame_word word, struct wait_frame *wait)
{
    uint32_t kind = (uint16_t)word - (uint32_t)PSEUDO_FIRST_WAIT;
    if (frame_kind_of(word) != FRAME_PSEUDO || kind >= WAIT_KIND_COUNT)
        return false;
    *wait = (struct wait_frame){ kind, (uint32_t)(word >> WAIT_HOLDER_SHIFT),
                                 (uint8_t)(word >> WAIT_STATE_SHIFT) };
    return true;
}

/* In the recording's file, the slots follow it; but only with METER_WALL. */
static inline struct watch_slots *recording_watch_slots(struct recording *shared)
{
    return (struct watch_slots *)(shared + 1);
}

#endif
