/* What wall time adds to a spool. A thread's running time is its CPU samples; the rest are samples
 * of METER_WALL whose stacks end in one of these frames. */
#ifndef COMMON_SPOOL_WALL_H
#define COMMON_SPOOL_WALL_H

#include "common/spool/frame_word.h"

enum wait_kind {
    WAIT_OTHER,
    WAIT_CPU, /* ready to run */
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_LOCK, /* also conditions and joins */
    WAIT_CHILD,
    WAIT_GVL,
    WAIT_GC,   /* for the GVL, while its holder collects; or for another Ractor's collection */
    WAIT_IDLE, /* a thread of a VM's own, with none of the program's work */
    WAIT_KIND_COUNT
};

/* The payload of a FRAME_PSEUDO is this plus the kind. */
enum { PSEUDO_FIRST_WAIT = 256 };

#endif
