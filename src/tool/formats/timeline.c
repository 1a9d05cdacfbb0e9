#include "tool/formats/timeline.h"

#include <string.h>

#include "tool/model/facts.h"
#include "tool/util/units.h"

static int by_thread_and_time(const void *left_slice, const void *right_slice)
{
    const struct slice *left = left_slice;
    const struct slice *right = right_slice;
    if (left->thread != right->thread)
        return COMPARE(left->thread, right->thread);
    if (left->is_timed != right->is_timed)
        return COMPARE(right->is_timed, left->is_timed);
    return COMPARE(left->time_ns, right->time_ns) * 2 + COMPARE(left->stack, right->stack);
}

static int64_t sum_within_range(int64_t left, int64_t right)
{
    int64_t sum;
    return __builtin_add_overflow(left, right, &sum) ? left : sum;
}

static void place_untimed(struct timeline *timeline, bool is_time)
{
    int64_t clock_ns = 0;
    VECTOR_EACH(&timeline->slices, slice) {
        if (slice != timeline->slices.items && slice->thread != slice[-1].thread)
            clock_ns = 0;
        if (!slice->is_timed)
            slice->time_ns = clock_ns;
        clock_ns = sum_within_range(slice->time_ns, is_time ? GREATER(slice->value, 0) : NS_PER_MS);
    }
}

struct timeline timeline_build(const struct profile *profile, uint32_t metric, bool uses_events)
{
    const char *unit = profile_string(profile, profile->metrics.items[metric].unit);
    bool is_time = strcmp(unit, UNIT_NANOSECONDS) == 0;
    struct timeline timeline = { 0 };
    int64_t *left = memory_allocate(profile->samples.count + 1, sizeof *left);
    for (size_t i = 0; i < profile->samples.count; i++)
        left[i] = profile_sample_values(profile, i)[metric];
    uses_events &= metric == profile->timeline_metric;
    for (size_t i = 0; uses_events && i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        const struct sample *sample = &profile->samples.items[event->sample];
        int64_t value = LESSER(event->value, left[event->sample]);
        if (value <= 0)
            continue;
        left[event->sample] -= value;
        int64_t start_ns = sum_within_range(event->time_ns, is_time ? -value : 0);
        VECTOR_PUSH(&timeline.slices,
                    (struct slice){ sample->thread, sample->stack, start_ns, value, true });
    }
    timeline.has_times = timeline.slices.count > 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (left[i])
            VECTOR_PUSH(&timeline.slices,
                        (struct slice){ sample->thread, sample->stack, 0, left[i] });
    }
    free(left);
    VECTOR_SORT(&timeline.slices, by_thread_and_time);
    place_untimed(&timeline, is_time);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    VECTOR_FREE(&timeline->slices);
}

size_t timeline_thread_end(const struct timeline *timeline, size_t first)
{
    size_t end = first;
    while (end < timeline->slices.count &&
           timeline->slices.items[end].thread == timeline->slices.items[first].thread)
        end++;
    return end;
}

const char *timeline_title(const struct profile *profile)
{
    const char *command = facts_text(profile, FACT_COMMAND);
    return command && *command ? command : "profile";
}
