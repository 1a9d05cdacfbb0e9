#include "tool/formats/perf_counters.h"

#include <string.h>

#include "tool/formats/import.h"
#include "tool/util/units.h"

enum { MOST_EVENTS = PROFILE_MAX_METRICS / 2 };

static bool is_clock(const char *name)
{
    return strncmp(name, "cpu-clock", strlen("cpu-clock")) == 0 ||
           strncmp(name, "task-clock", strlen("task-clock")) == 0;
}

/* Its name is a stand-in, since the right one depends on which other events there are. */
static uint32_t add_metric(struct profile *profile, const char *unit)
{
    return builder_metric(profile, units_count((int64_t)profile->metrics.count).text, unit, 0);
}

static struct perf_counter *counter_for(struct perf_counters *counters, struct perf_hit hit)
{
    VECTOR_EACH(&counters->counters, counter) {
        if (counter->name == hit.event)
            return counter;
    }
    if (counters->counters.count == MOST_EVENTS)
        return NULL;
    struct profile *profile = counters->profile;
    struct perf_counter counter = { .name = hit.event, .period_metric = -1 };
    bool is_time = is_clock(profile_string(profile, hit.event));
    if (hit.period)
        counter.period_metric = (int)add_metric(profile, is_time ? UNIT_NANOSECONDS : UNIT_COUNT);
    counter.samples_metric = add_metric(profile, UNIT_COUNT);
    size_t index = VECTOR_PUSH(&counters->counters, counter);
    return &counters->counters.items[index];
}

bool perf_counters_add(struct perf_counters *counters, struct sample sample, struct perf_hit hit,
                       struct error *error)
{
    struct profile *profile = counters->profile;
    const struct perf_counter *counter = counter_for(counters, hit);
    if (!counter)
        return error_set(error, "there are more events than the limit of %d", MOST_EVENTS);
    uint32_t index = import_sample(profile, sample);
    int64_t period = (int64_t)LESSER(hit.period, INT64_MAX);
    builder_add_to_sample(profile, index, counter->samples_metric, 1);
    if (counter->period_metric >= 0)
        builder_add_to_sample(profile, index, counter->period_metric, period);
    if (hit.time_ns > 0 && counter == counters->counters.items) {
        int64_t value = counter->period_metric >= 0 ? period : 1;
        VECTOR_PUSH(&profile->events, (struct event){ hit.time_ns, value, index });
    }
    return true;
}

/* The length of a name without modifiers such as ":ppp". */
static int bare_length(const char *name)
{
    const char *colon = strrchr(name, ':');
    bool has_modifiers = colon && colon > name && !colon[1 + strspn(colon + 1, "ukhpPGHSDIWeb")];
    return (int)(has_modifiers ? (size_t)(colon - name) : strlen(name));
}

/* Modifiers stay only where they tell two events apart, as in cycles:u and cycles:k. */
static const char *short_name(const struct perf_counters *counters, const struct perf_counter *own)
{
    struct profile *profile = counters->profile;
    const char *name = own->name ? profile_string(profile, own->name) : "period";
    int length = bare_length(name);
    VECTOR_EACH(&counters->counters, other) {
        const char *other_name = profile_string(profile, other->name);
        if (other != own && bare_length(other_name) == length && !strncmp(other_name, name, length))
            return name;
    }
    return profile_string(profile, builder_bytes(profile, name, length));
}

static void name_metrics(const struct perf_counters *counters)
{
    struct profile *profile = counters->profile;
    VECTOR_EACH(&counters->counters, counter) {
        const char *name = short_name(counters, counter);
        if (counter->period_metric >= 0)
            profile->metrics.items[counter->period_metric].name = import_metric_name(profile, name);
        if (counters->counters.count > 1)
            name = profile_string(profile, builder_format(profile, "%s_samples", name));
        else
            name = "samples";
        profile->metrics.items[counter->samples_metric].name = import_metric_name(profile, name);
    }
    if (!counters->counters.count)
        builder_metric(profile, "samples", UNIT_COUNT, 0);
}

void perf_counters_finish(struct perf_counters *counters)
{
    struct profile *profile = counters->profile;
    name_metrics(counters);
    bool is_time =
        strcmp(profile_string(profile, profile->metrics.items[0].unit), UNIT_NANOSECONDS) == 0;
    int64_t start_ns = INT64_MAX;
    VECTOR_EACH(&profile->events, event) {
        int64_t began_ns = is_time ? GREATER(event->time_ns - event->value, 0) : event->time_ns;
        start_ns = LESSER(start_ns, began_ns);
    }
    VECTOR_EACH(&profile->events, event)
        event->time_ns -= start_ns;
    VECTOR_FREE(&counters->counters);
}
