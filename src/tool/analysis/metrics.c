#include "tool/analysis/metrics.h"

#include <string.h>

#include "tool/util/units.h"

bool metrics_choose(const struct profile *profile, const char *name, uint32_t *metric,
                    struct error *error)
{
    if (profile->metrics.count == 0)
        return error_set(
            error, "the profile has no metrics, so there is nothing to show; record it again");
    int found = name ? profile_find_metric(profile, name) : (int)profile->default_metric;
    if (found >= 0) {
        *metric = found;
        return true;
    }
    struct buffer known = { 0 };
    metrics_list(profile, &known);
    error_set_usage(error, "the profile has no metric \"%s\"; choose one of: %s", name,
                    buffer_string(&known));
    buffer_free(&known);
    return false;
}

void metrics_list(const struct profile *profile, struct buffer *output)
{
    for (size_t i = 0; i < profile->metrics.count; i++)
        buffer_format(output, "%s%s", i ? ", " : "", metrics_name(profile, i));
}

bool metrics_is_memory(const struct profile *profile, size_t metric)
{
    static const char *const prefixes[] = { "alloc_",     "live_",     "inuse_",
                                            "temporary_", "retained_", "objects" };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(metrics_name(profile, metric), prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return strcmp(metrics_unit(profile, metric), UNIT_BYTES) == 0;
}

int metrics_find_samples(const struct profile *profile, size_t metric)
{
    return metrics_is_memory(profile, metric) ? -1 : profile_find_metric(profile, "samples");
}

int64_t metrics_count_samples(const struct profile *profile, size_t metric)
{
    int samples = metrics_find_samples(profile, metric);
    int64_t count = 0;
    for (size_t i = 0; samples >= 0 && i < profile->samples.count; i++) {
        const int64_t *values = profile_sample_values(profile, i);
        count += values[metric] ? values[samples] : 0;
    }
    return count;
}

int metrics_find_calls(const struct profile *profile)
{
    for (size_t i = 0; i < profile->metrics.count; i++) {
        if (metrics_have(profile, i, METRIC_COUNTS_CALLS))
            return (int)i;
    }
    return -1;
}
