/* The time and memory that a profile's header shows for a region. Async-signal-safe. */
#ifndef AGENT_API_USAGE_H
#define AGENT_API_USAGE_H

#include "common/spool/api.h"

struct usage {
    int who; /* RUSAGE_SELF or RUSAGE_THREAD */
    struct region_record at_start;
};

struct usage usage_start(int who);

/* Writes what has been used since, for the recording of `plan`, or with NULL for the session's. */
void usage_write(const struct usage *usage, const struct recording *plan);

#endif
