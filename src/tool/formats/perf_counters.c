#include "tool/formats/perf_counters.h"

#include <string.h>

#include "tool/formats/import.h"
#include "tool/util/units.h"

enum { MOST_EVENTS = PROFILE_MAX_METRICS / 2 };

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_clock(const char *name)
{
    return starts_with(name, "cpu-clock") || starts_with(name, "task-clock") ||
           starts_with(name, "offcpu-time");
}

/* "cpu_atom/cycles/P" is "cycles:P" on the core "cpu_atom". An event that is given by its number
 * may mean another thing on each kind of core, and keeps its name. */
static uint64_t split_name(struct profile *profile, string_id event)
{
    static const char *const cores[] = { "cpu/", "cpu_", "armv", "apple_" };
    const char *name = profile_string(profile, event);
    const char *first = strchr(name, '/');
    const char *last = strrchr(name, '/');
    bool is_core = false;
    for (size_t i = 0; i < COUNT_OF(cores); i++)
        is_core |= starts_with(name, cores[i]);
    if (!is_core || last == first)
        return word_pair(event, 0);
    const char *inner = first + 1;
    size_t length = strcspn(inner, "=,/:");
    if (!length || inner[length] == '=' ||
        (*inner == 'r' && 1 + strspn(inner + 1, "0123456789abcdefx") == length))
        return word_pair(event, 0);
    const char *modifiers = last + 1 + (last[1] == ':');
    string_id plain = builder_format(profile, "%.*s%s%s", (int)(last - inner), inner,
                                     *modifiers ? ":" : "", modifiers);
    return word_pair(plain,
                     starts_with(name, "cpu/") ? 0 : builder_bytes(profile, name, first - name));
}

static string_id plain_name(struct perf_counters *counters, string_id event, string_id *core)
{
    uint64_t *pair = word_map_at(&counters->names, event);
    *pair = *pair ? *pair : split_name(counters->profile, event);
    *core = (string_id)*pair;
    return *pair >> 32;
}

void perf_counters_list(struct perf_counters *counters, string_id event)
{
    VECTOR_PUSH(&counters->listed, plain_name(counters, event, &(string_id){ 0 }));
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
    string_id core;
    hit.event = plain_name(counters, hit.event, &core);
    if (core)
        sample.labels = builder_labels(profile, 0, builder_string(profile, "core"), core);
    struct perf_counter *counter = counter_for(counters, hit);
    if (!counter)
        return error_set(error, "there are more events than the limit of %d", MOST_EVENTS);
    uint32_t index = import_sample(profile, sample);
    int64_t period = (int64_t)LESSER(hit.period, INT64_MAX);
    builder_add_to_sample(profile, index, counter->samples_metric, 1);
    if (counter->period_metric >= 0)
        builder_add_to_sample(profile, index, counter->period_metric, period);
    counter->sample_count++;
    if (hit.time_ns > 0) {
        int64_t value = counter->period_metric >= 0 ? period : 1;
        VECTOR_PUSH(&counter->events, (struct event){ hit.time_ns, value, index });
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

static bool stands_for_time(const struct profile *profile, const struct perf_counter *counter)
{
    const char *name = profile_string(profile, counter->name);
    return (is_clock(name) && !starts_with(name, "offcpu")) || starts_with(name, "cpu-cycles") ||
           starts_with(name, "cycles");
}

static const struct perf_counter *default_counter(const struct perf_counters *counters)
{
    VECTOR_EACH(&counters->listed, name) {
        VECTOR_EACH(&counters->counters, counter) {
            if (counter->name == *name)
                return counter;
        }
    }
    const struct perf_counter *best = counters->counters.items;
    VECTOR_EACH(&counters->counters, counter) {
        int order =
            stands_for_time(counters->profile, counter) - stands_for_time(counters->profile, best);
        if (order > 0 || (order == 0 && counter->sample_count > best->sample_count))
            best = counter;
    }
    return best;
}

static void make_default(struct profile *profile, const struct perf_counter *counter)
{
    bool has_period = counter->period_metric >= 0;
    profile->default_metric =
        has_period ? (uint32_t)counter->period_metric : counter->samples_metric;
    profile->timeline_metric = profile->default_metric;
    bool is_time = has_period && is_clock(profile_string(profile, counter->name));
    int64_t start_ns = INT64_MAX;
    VECTOR_EACH(&counter->events, event) {
        int64_t began_ns = is_time ? GREATER(event->time_ns - event->value, 0) : event->time_ns;
        start_ns = LESSER(start_ns, began_ns);
    }
    VECTOR_EACH(&counter->events, event)
        VECTOR_PUSH(&profile->events,
                    (struct event){ event->time_ns - start_ns, event->value, event->sample });
}

void perf_counters_finish(struct perf_counters *counters)
{
    name_metrics(counters);
    if (counters->counters.count)
        make_default(counters->profile, default_counter(counters));
    VECTOR_EACH(&counters->counters, counter)
        VECTOR_FREE(&counter->events);
    VECTOR_FREE(&counters->counters);
    VECTOR_FREE(&counters->listed);
    word_map_free(&counters->names);
}
