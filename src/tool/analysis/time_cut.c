#include "tool/analysis/time_cut.h"

#include <math.h>
#include <string.h>

#include "tool/analysis/merge.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/span_cut.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"

/* Shares of the timeline's metric. A timeline that has less of its own samples was cut short. */
#define LEAST_COMPLETE_SHARE 0.8
#define LEAST_TIMED_SHARE 0.2
/* The most that is guessed without a warning. */
#define NOTABLE_SHARE 0.02

/* No time of a profile is further from 0, so that sums and differences cannot overflow. */
static int64_t bounded(int64_t time_ns)
{
    return LESSER(GREATER(time_ns, 0), INT64_MAX / 2);
}

struct time_range time_cut_extent(const struct profile *profile)
{
    int64_t length_ns = facts_number(profile, FACT_WALL, 0);
    if (profile->events.count > 0)
        length_ns = GREATER(length_ns, profile->events.items[profile->events.count - 1].time_ns);
    /* The timelines of merged runs lie end to end, whenever each began. */
    int64_t start_ns = facts_number(profile, FACT_MERGED_RUNS, 1) > 1
                           ? 0
                           : bounded(facts_number(profile, FACT_STARTED, 0));
    return (struct time_range){ start_ns, start_ns + bounded(length_ns) };
}

bool time_cut_has_times(const struct profile *profile, size_t metric)
{
    const char *name = metrics_name(profile, metric);
    if (metrics_is_memory(profile, profile->timeline_metric) && profile->events.count == 0)
        return false;
    /* These are taken with the timeline's own samples. */
    return metric == profile->timeline_metric || strcmp(name, "samples") == 0 ||
           (strcmp(name, "cpu") == 0 &&
            strcmp(metrics_name(profile, profile->timeline_metric), "wall") == 0);
}

/* A range in the profile's own times. An end that it shares with the profile is open. */
static struct time_range own_times(struct time_range whole, struct time_range range)
{
    return (struct time_range){
        range.start_ns > whole.start_ns ? range.start_ns - whole.start_ns : -INT64_MAX / 2,
        range.end_ns < whole.end_ns ? range.end_ns - whole.start_ns : INT64_MAX / 2,
    };
}

/* An event of time is a stretch, such as a long wait, which either end of the range may cut. */
static struct event clip(struct event event, struct time_range range, bool is_stretch)
{
    int64_t end_ns = bounded(event.time_ns);
    struct time_range inside =
        time_range_overlap((struct time_range){ end_ns - bounded(event.value), end_ns }, range);
    if (is_stretch)
        return (struct event){ inside.end_ns, time_range_length(inside), event.sample };
    event.value = end_ns > range.start_ns && end_ns <= range.end_ns ? bounded(event.value) : 0;
    return event;
}

static bool has_stretches(const struct profile *profile)
{
    return strcmp(metrics_unit(profile, profile->timeline_metric), UNIT_NANOSECONDS) == 0;
}

struct share {
    double timed;  /* the sum of events */
    double inside; /* that of those in the range */
};

struct shares {
    struct share *of_sample;
    struct share all;
    double total;
    double of_time; /* the range's share of the whole */
    double untimed; /* of samples that have no event */
    double surplus; /* by which events exceed their own samples */
};

static struct shares measure_shares(const struct profile *profile, struct time_range range)
{
    struct shares shares = { memory_allocate(profile->samples.count, sizeof(struct share)) };
    bool is_stretch = has_stretches(profile);
    VECTOR_EACH(&profile->events, event) {
        shares.of_sample[event->sample].timed += (double)bounded(event->value);
        shares.of_sample[event->sample].inside += (double)clip(*event, range, is_stretch).value;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        double value = (double)profile_sample_values(profile, i)[profile->timeline_metric];
        struct share share = shares.of_sample[i];
        shares.all.timed += share.timed;
        shares.all.inside += share.inside;
        shares.total += value;
        shares.untimed += share.timed > 0 ? 0 : value;
        shares.surplus += GREATER(share.timed - value, 0);
    }
    return shares;
}

/* In a thinned timeline an event also carries the samples before it, whatever their stacks. */
static bool is_thinned(const struct shares *shares)
{
    return shares->surplus > shares->total * NOTABLE_SHARE / 2;
}

static double part_of_sample(const struct shares *shares, size_t sample, int64_t value)
{
    struct share share = shares->of_sample[sample];
    if (is_thinned(shares))
        return value > 0 ? share.inside * shares->total / shares->all.timed / (double)value : 0;
    share = share.timed > 0 ? share : shares->all;
    return share.timed > 0 ? share.inside / share.timed : shares->of_time;
}

static void scale_samples(struct profile *profile, const struct shares *shares)
{
    bool is_guess = is_thinned(shares) || shares->untimed > shares->total * NOTABLE_SHARE;
    bool is_timed[PROFILE_MAX_METRICS] = { 0 };
    for (size_t metric = 0; metric < profile->metrics.count; metric++) {
        uint32_t *flags = &profile->metrics.items[metric].flags;
        is_timed[metric] = time_cut_has_times(profile, metric);
        if (is_timed[metric] && is_guess)
            *flags = (*flags | METRIC_ESTIMATED) & ~(uint32_t)METRIC_EXACT;
    }
    /* What rounding leaves over goes to the next sample, so that totals of counts stay right. */
    double remainders[PROFILE_MAX_METRICS] = { 0 };
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t *values = &profile->sample_values.items[i * profile->metrics.count];
        double part = part_of_sample(shares, i, values[profile->timeline_metric]);
        for (size_t metric = 0; metric < profile->metrics.count; metric++) {
            double exact = (double)values[metric] * part;
            if (!is_timed[metric] || part == 1)
                continue;
            values[metric] = exact == 0 ? 0 : llround(exact + remainders[metric]);
            remainders[metric] += exact - (double)values[metric];
        }
    }
    if (is_thinned(shares))
        builder_note(profile, NOTE_WARNING,
                     "the timeline was thinned, so the figures for a part of it are scaled up from "
                     "the samples that it kept; chiri record --every keeps them all");
    else if (is_guess)
        builder_note(profile, NOTE_WARNING,
                     "%.0f%% of the profile has no times, and is counted in proportion to the rest",
                     shares->untimed * 100 / shares->total);
}

static bool has_moment(struct time_range range, int64_t time_ns)
{
    return time_ns >= range.start_ns && time_ns <= range.end_ns;
}

/* The times then count from the start of the range. */
static void cut_timeline(struct profile *profile, struct time_range range)
{
    int64_t shift_ns = bounded(range.start_ns);
    span_cut_apply(profile, range.start_ns, range.end_ns, shift_ns);
    bool is_stretch = has_stretches(profile);
    size_t kept = 0;
    VECTOR_EACH(&profile->events, event) {
        struct event part = clip(*event, range, is_stretch);
        part.time_ns = bounded(part.time_ns) - shift_ns;
        if (part.value > 0)
            profile->events.items[kept++] = part;
    }
    profile->events.count = kept;
    kept = 0;
    VECTOR_EACH(&profile->markers, marker) {
        if (has_moment(range, marker->time_ns)) {
            marker->time_ns -= shift_ns;
            profile->markers.items[kept++] = *marker;
        }
    }
    profile->markers.count = kept;
    kept = 0;
    VECTOR_EACH(&profile->points, point) {
        if (has_moment(range, point->time_ns)) {
            point->time_ns -= shift_ns;
            profile->points.items[kept++] = *point;
        }
    }
    profile->points.count = kept;
}

/* The kernel's account is of the whole run, and not known for a part. */
static void cut_facts(struct profile *profile, struct time_range whole, struct time_range range)
{
    size_t kept = 0;
    VECTOR_EACH(&profile->facts, fact) {
        const char *name = profile_string(profile, fact->name);
        if (strcmp(name, FACT_LOST_SAMPLES) == 0 ||
            (!merger_adds_up(name) && strcmp(name, FACT_PEAK_RESIDENT) != 0))
            profile->facts.items[kept++] = *fact;
    }
    profile->facts.count = kept;
    facts_set_number(profile, FACT_WALL, UNIT_NANOSECONDS, time_range_length(range));
    if (whole.start_ns)
        facts_set_number(profile, FACT_STARTED, UNIT_COUNT, range.start_ns);
}

void time_cut_timed(struct profile *profile, struct time_range whole, struct time_range range)
{
    struct shares shares = measure_shares(profile, own_times(whole, range));
    shares.of_time = (double)time_range_length(range) / (double)time_range_length(whole);
    if (time_cut_has_times(profile, profile->timeline_metric))
        scale_samples(profile, &shares);
    free(shares.of_sample);
    cut_timeline(profile, own_times(whole, range));
    cut_facts(profile, whole, range);
}

static bool has_timeline(const struct profile *profile)
{
    struct shares shares = measure_shares(profile, (struct time_range){ 0 });
    free(shares.of_sample);
    return profile->events.count > 0 && profile->edges.count == 0 &&
           shares.all.timed >= shares.total * LEAST_TIMED_SHARE &&
           shares.all.timed >= (shares.total - shares.untimed) * LEAST_COMPLETE_SHARE;
}

void time_cut_clear(struct profile *profile, size_t metric)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->sample_values.items[i * profile->metrics.count + metric] = 0;
}

void time_cut_drop_empty(struct profile *profile)
{
    static const int64_t zeroes[PROFILE_MAX_METRICS];
    size_t width = profile->metrics.count;
    uint32_t *places = memory_allocate(profile->samples.count, sizeof *places); /* plus one */
    size_t kept = 0;
    for (size_t i = 0; width > 0 && i < profile->samples.count; i++) {
        const int64_t *values = profile_sample_values(profile, i);
        if (memcmp(values, zeroes, width * sizeof *values) == 0)
            continue;
        memmove(&profile->sample_values.items[kept * width], values, width * sizeof *values);
        profile->samples.items[kept] = profile->samples.items[i];
        places[i] = ++kept;
    }
    profile->samples.count = kept;
    profile->sample_values.count = kept * width;
    kept = 0;
    VECTOR_EACH(&profile->events, event) {
        if (places[event->sample])
            profile->events.items[kept++] =
                (struct event){ event->time_ns, event->value, places[event->sample] - 1 };
    }
    profile->events.count = kept;
    free(places);
    builder_drop_indexes(profile);
}

/* `shown` is a timed metric, and becomes the default. */
static void drop_untimed_metrics(struct profile *profile, uint32_t shown)
{
    VECTOR(uint32_t) timed = { 0 };
    for (uint32_t metric = 0; metric < profile->metrics.count; metric++) {
        if (time_cut_has_times(profile, metric))
            VECTOR_PUSH(&timed, metric);
    }
    int64_t *next = profile->sample_values.items;
    for (size_t i = 0; i < profile->samples.count; i++) {
        VECTOR_EACH(&timed, metric)
            *next++ = profile_sample_values(profile, i)[*metric];
    }
    uint32_t timeline = profile->timeline_metric;
    for (uint32_t i = 0; i < timed.count; i++) {
        profile->metrics.items[i] = profile->metrics.items[timed.items[i]];
        profile->default_metric = timed.items[i] == shown ? i : profile->default_metric;
        profile->timeline_metric = timed.items[i] == timeline ? i : profile->timeline_metric;
    }
    profile->metrics.count = timed.count;
    profile->sample_values.count = profile->samples.count * timed.count;
    VECTOR_FREE(&timed);
}

static bool refuse_untimed(const struct profile *profile, size_t metric, struct error *error)
{
    bool has_other = has_timeline(profile) && metric != profile->timeline_metric;
    return error_set(error,
                     "the profile does not say when its %s happened, so --since and --until cannot "
                     "divide it; %s%s%srecord with --every SECONDS",
                     metrics_name(profile, metric), has_other ? "use --metric " : "",
                     has_other ? metrics_name(profile, profile->timeline_metric) : "",
                     has_other ? ", or " : "");
}

bool time_cut_apply(struct profile *profile, struct time_bounds bounds, const char *metric,
                    struct error *error)
{
    uint32_t shown;
    if (!metrics_choose(profile, metric, &shown, error))
        return false;
    struct time_range whole = time_cut_extent(profile);
    struct time_range range;
    if (time_range_length(whole) == 0)
        return refuse_untimed(profile, shown, error);
    if (!time_range_resolve(bounds, whole, &range, error))
        return false;
    if (time_range_length(range) == time_range_length(whole))
        return true;
    if (!has_timeline(profile) || !time_cut_has_times(profile, shown))
        return refuse_untimed(profile, shown, error);
    drop_untimed_metrics(profile, shown);
    time_cut_timed(profile, whole, range);
    time_cut_drop_empty(profile);
    return true;
}
