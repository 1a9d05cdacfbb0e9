/* Heap mode in a spool. Every figure is kept current in place, so none depends on how the process
 * ends. */
#ifndef COMMON_SPOOL_HEAP_H
#define COMMON_SPOOL_HEAP_H

#include "common/spool/format.h"

enum { RECORD_HEAP_TOTALS = RECORD_FIRST_HEAP, RECORD_HEAP_LEVELS };

/* A tally's values. Counts are in fixed point, since a sampled block may stand for 1.3 blocks. */
enum heap_value {
    HEAP_ALLOCATED_BYTES,
    HEAP_ALLOCATED_COUNT,
    HEAP_FREED_BYTES,
    HEAP_FREED_COUNT,
    HEAP_TEMPORARY_COUNT,
    /* What was live at the peak of that number. If a later peak has come, the tally has not changed
     * since, and its share of that peak is what is live now. */
    HEAP_PEAK_BYTES,
    HEAP_PEAK_NUMBER,
    HEAP_VALUE_COUNT
};

enum { HEAP_COUNT_SHIFT = 16, HEAP_COUNT_ONE = 1 << HEAP_COUNT_SHIFT };

enum { HEAP_DEFAULT_INTERVAL_BYTES = 32768 };

/* Blocks that do not come from malloc or new have this label. */
#define HEAP_LABEL_ALLOCATOR "allocator"

/* One for each spool. RECORD_HEAP_TOTALS holds its spool_ref. */
struct heap_totals {
    _Atomic int64_t live_bytes; /* less what threads have not handed in yet */
    _Atomic int64_t changed_ns;
    /* As of the last free. If more is live now, the peak is now. */
    _Atomic int64_t peak_bytes;
    _Atomic int64_t peak_ns;
    _Atomic int64_t peak_number;
    _Atomic int64_t next_level_ns;
    _Atomic int64_t missed_blocks;     /* are in no tally */
    _Atomic int64_t unfollowed_blocks; /* are, but their freeing cannot be */
    _Atomic int64_t lacks_hooks;       /* on some allocator's entry points */
};

/* RECORD_HEAP_LEVELS is an array of these. */
struct heap_level {
    int64_t time_ns;
    int64_t live_bytes;
};

#endif
