/* What the kernel source adds to a spool. */
#ifndef COMMON_SPOOL_KERNEL_H
#define COMMON_SPOOL_KERNEL_H

#include "common/spool/format.h"

enum {
    RECORD_KERNEL_SOURCE = RECORD_FIRST_KERNEL, /* the event's name and the boot's id, as strings */
    /* A module's number (32 bits), then strings: its path, the path at which chiri holds the file
     * open, and the root of its process's file system, or "" if that is chiri's. */
    RECORD_KERNEL_FILE,
    RECORD_KERNEL_LOSS, /* how many records the ring buffers dropped (64 bits) */
};

#endif
