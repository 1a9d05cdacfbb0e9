/* Choosing a metric, and what its name and unit mean. */
#ifndef TOOL_ANALYSIS_METRICS_H
#define TOOL_ANALYSIS_METRICS_H

#include "tool/model/profile.h"
#include "tool/util/buffer.h"

/* NULL is the profile's default. An unknown name is an error that lists the profile's. */
bool metrics_choose(const struct profile *profile, const char *name, uint32_t *metric,
                    struct error *error);

/* Appends "cpu, samples". */
void metrics_list(const struct profile *profile, struct buffer *output);

static inline const char *metrics_name(const struct profile *profile, size_t metric)
{
    return profile_string(profile, profile->metrics.items[metric].name);
}

static inline const char *metrics_unit(const struct profile *profile, size_t metric)
{
    return profile_string(profile, profile->metrics.items[metric].unit);
}

static inline bool metrics_have(const struct profile *profile, size_t metric, enum metric_flag flag)
{
    return (profile->metrics.items[metric].flags & flag) != 0;
}

/* It measures allocations, in bytes or in blocks. */
bool metrics_is_memory(const struct profile *profile, size_t metric);

/* The metric that counts the samples behind `metric`, or -1. Of its values, only those count where
 * `metric` is not 0: a thread that waits has samples of wall time, but none of CPU time. */
int metrics_find_samples(const struct profile *profile, size_t metric);
/* How many samples measured `metric`; 0 when that is not known. */
int64_t metrics_count_samples(const struct profile *profile, size_t metric);

/* The metric that counts calls, or -1. */
int metrics_find_calls(const struct profile *profile);

#endif
