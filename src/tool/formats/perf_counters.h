/* perf's events as metrics, for perf.data and perf script alike. An event gives the sum of its
 * periods, under its own name, and the number of its samples. */
#ifndef TOOL_FORMATS_PERF_COUNTERS_H
#define TOOL_FORMATS_PERF_COUNTERS_H

#include "tool/model/profile.h"

struct perf_counter {
    string_id name;
    int period_metric; /* -1 while no sample has had a period */
    uint32_t samples_metric;
};

/* Start with only `profile` set. */
struct perf_counters {
    struct profile *profile;
    VECTOR(struct perf_counter) counters;
};

struct perf_hit {
    string_id event;
    uint64_t period; /* 0: unknown */
    int64_t time_ns; /* by any clock; 0: unknown */
};

bool perf_counters_add(struct perf_counters *counters, struct sample sample, struct perf_hit hit,
                       struct error *error);

/* Names the metrics, starts the timeline at 0, and releases `counters`. */
void perf_counters_finish(struct perf_counters *counters);

#endif
