/* One metric as a sequence for each thread, for the formats that are made of such sequences. */
#ifndef TOOL_FORMATS_TIMELINE_H
#define TOOL_FORMATS_TIMELINE_H

#include "tool/formats/format.h"

struct slice {
    thread_id thread;
    stack_id stack;
    int64_t time_ns; /* of its start; made up when it is not timed */
    int64_t value;
    bool is_timed;
};

/* Sorted by thread, then by time. The values add up to the metric's total: what the profile's
 * events leave out follows each thread's last event, untimed. */
struct timeline {
    VECTOR(struct slice) slices;
    bool has_times;
};

struct timeline timeline_build(const struct profile *profile, uint32_t metric, bool uses_events);
void timeline_free(struct timeline *timeline);

/* The end of the run of slices of one thread that starts at `first`. */
size_t timeline_thread_end(const struct timeline *timeline, size_t first);

/* The command that was profiled, or else a general word. */
const char *timeline_title(const struct profile *profile);

#endif
