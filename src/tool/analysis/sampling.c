#include "tool/analysis/sampling.h"

#include <string.h>

#include "tool/analysis/metrics.h"

/* Allocations are sampled by their bytes, so those tell how many samples a count of blocks had. */
static size_t find_sampled_metric(const struct profile *profile, size_t metric)
{
    const char *name = metrics_name(profile, metric);
    int stem = (int)strcspn(name, "_");
    int found = -1;
    static const char *const endings[] = { "bytes", "space" };
    for (size_t i = 0; i < COUNT_OF(endings) && found < 0; i++) {
        char *bytes = memory_format("%.*s_%s", stem, name, endings[i]);
        found = strncmp(name, "retained", stem) == 0 ? -1 : profile_find_metric(profile, bytes);
        free(bytes);
    }
    return found >= 0 ? (size_t)found : metric;
}

static int64_t smallest_value(const struct profile *profile, size_t metric)
{
    int64_t smallest = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t value = llabs(profile_sample_values(profile, i)[metric]);
        smallest = value && (!smallest || value < smallest) ? value : smallest;
    }
    return smallest;
}

struct sampling sampling_of(const struct profile *profile, size_t metric)
{
    struct sampling sampling = { .metric = metric,
                                 .is_counted = metrics_count_samples(profile, metric) > 0 };
    sampling.counter = sampling.is_counted ? (size_t)metrics_find_samples(profile, metric)
                                           : find_sampled_metric(profile, metric);
    if (!metrics_have(profile, metric, METRIC_EXACT | METRIC_COUNTS_CALLS) &&
        !profile->has_edges_only)
        sampling.unit = sampling.is_counted ? 1 : smallest_value(profile, sampling.counter);
    return sampling;
}

int64_t sampling_count(const struct sampling *sampling, const struct profile *profile,
                       size_t sample)
{
    const int64_t *values = profile_sample_values(profile, sample);
    return sampling->is_counted && !values[sampling->metric] ? 0 : values[sampling->counter];
}
