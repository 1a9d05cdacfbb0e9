/* The records of the C API. */
#ifndef COMMON_SPOOL_API_H
#define COMMON_SPOOL_API_H

#include "common/spool/format.h"

enum { RECORD_MARKER = RECORD_FIRST_API, RECORD_REGION };

/* The label of a thread that has a profile of its own. */
#define THREAD_PROFILE_KEY "[profile]"

/* Followed by the name. */
struct marker_record {
    int64_t time_ns;
    uint64_t labels; /* a spool_ref */
};

/* What the process has used since chiri_start(). The one with the longest time counts. */
struct region_record {
    /* Tells which recording the region was for: `chiri record` may have the spool too. */
    int64_t recording_start_ns;
    int64_t wall_ns;
    int64_t user_ns;
    int64_t system_ns;
    int64_t peak_resident_bytes;
};

#endif
