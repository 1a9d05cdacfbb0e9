/* What tracing calls leaves in a spool: a tally for each path of the call tree. */
#ifndef COMMON_SPOOL_CALLS_H
#define COMMON_SPOOL_CALLS_H

#include "common/spool/format.h"

enum { RECORD_CALL_CLOCK = RECORD_FIRST_CALLS };

enum call_value {
    CALL_TICKS, /* spent in the function itself */
    CALL_COUNT,
    /* Each stretch between two events holds one event's worth of the hooks' own time, and adds the
     * processor's pace at that moment here. */
    CALL_PACES,
    CALL_VALUE_COUNT
};

/* The last one counts. */
struct call_clock_record {
    double ns_per_tick;
    double paces_per_event;
    /* Of the time of code that does nothing but call, and so the most that it can be of any. */
    double tracing_share;
};

#endif
