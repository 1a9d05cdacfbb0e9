/* Most records are definitions, which hold for as long as their process: names, modules, threads,
 * generated code. Events count once: a decoder gives each only once, and a spool that replaces
 * another takes over only the definitions. The same goes for counters. */
#ifndef COMMON_SPOOL_EVENTS_H
#define COMMON_SPOOL_EVENTS_H

#include "common/spool/api.h"
#include "common/spool/heap.h"
#include "common/spool/kernel.h"
#include "common/spool/spans.h"

static inline bool record_is_event(uint32_t type)
{
    return type == RECORD_SAMPLE || type == RECORD_TIMELINE_SAMPLE || type == RECORD_MARKER ||
           type == RECORD_HEAP_LEVELS || type == RECORD_KERNEL_LOSS ||
           type == RECORD_KERNEL_SCALE || type == RECORD_PASSING_NOTE || type == RECORD_SPAN ||
           type == RECORD_SPAN_RENAMED;
}

static inline bool counter_counts_events(enum spool_counter counter)
{
    return counter != COUNTER_PERF_THREADS && counter != COUNTER_TIMER_THREADS &&
           counter != COUNTER_PERF_ERRNO && counter != COUNTER_GROWTH_ERRNO &&
           counter != COUNTER_ACCOUNTED_CPU_NS;
}

#endif
