/* perf's events as metrics, for perf.data and perf script alike. An event gives the sum of its
 * periods, under its own name, and the number of its samples. Where perf opens an event once for
 * each kind of core, those are one metric, and the label `core` tells them apart. */
#ifndef TOOL_FORMATS_PERF_COUNTERS_H
#define TOOL_FORMATS_PERF_COUNTERS_H

#include "tool/model/profile.h"
#include "tool/util/word_map.h"

struct perf_counter {
    string_id name;
    int period_metric; /* -1 while no sample has had a period */
    uint32_t samples_metric;
    size_t sample_count;
    VECTOR(struct event) events;
};

/* Start with only `profile` set. */
struct perf_counters {
    struct profile *profile;
    VECTOR(struct perf_counter) counters;
    VECTOR(string_id) listed;
    struct word_map names; /* perf's name of an event, to a pair: the plain name and the core */
};

struct perf_hit {
    string_id event;
    uint64_t period; /* 0: unknown */
    int64_t time_ns; /* by any clock; 0: unknown */
};

/* Takes the events in the order in which perf was given them. The first that has samples is the
 * default metric. Without a list, that is a clock or cycles, or else the event with most samples.
 */
void perf_counters_list(struct perf_counters *counters, string_id event);

bool perf_counters_add(struct perf_counters *counters, struct sample sample, struct perf_hit hit,
                       struct error *error);

/* Names the metrics, gives the default one a timeline from 0, and releases `counters`. */
void perf_counters_finish(struct perf_counters *counters);

#endif
