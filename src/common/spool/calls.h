/* What tracing calls leaves in a spool: a tally for each path of the call tree. */
#ifndef COMMON_SPOOL_CALLS_H
#define COMMON_SPOOL_CALLS_H

#include "common/spool/format.h"

enum { RECORD_CALL_CLOCK = RECORD_FIRST_CALLS };

enum call_value {
    CALL_TICKS, /* spent in the function itself */
    CALL_COUNT,
    CALL_STRETCHES, /* between two events, each with one event's worth of the hooks' own time */
    CALL_VALUE_COUNT
};

/* The last one counts. */
struct call_clock_record {
    double ns_per_tick;
    double ticks_per_event;
};

#endif
