/* What the kernel source adds to a spool. */
#ifndef COMMON_SPOOL_KERNEL_H
#define COMMON_SPOOL_KERNEL_H

#include "common/spool/format.h"

enum {
    RECORD_KERNEL_SOURCE = RECORD_FIRST_KERNEL, /* the event's name and the boot's id, as strings */
    /* For a module in another mount namespace: its number (32 bits), and a path to that root. */
    RECORD_KERNEL_ROOT,
    RECORD_KERNEL_LOSS,  /* how many records the ring buffers dropped (64 bits) */
    RECORD_KERNEL_SCALE, /* the factor for a multiplexed event's counts (a double) */
    /* For -e call: the frame word of a function's first instruction, which stands for the function
     * and not for what is inlined there. */
    RECORD_KERNEL_ENTRY,
};

#endif
