#include "tool/sources/kernel/account.h"

#include "common/spool/kernel.h"
#include "tool/util/units.h"

#define FRAME_NAME_UNSAMPLED "[unsampled]"

/* Less CPU time than the first is left out, and more than the second is explained. */
enum { VISIBLE_PERCENT = 1, NOTABLE_PERCENT = 5, NOTABLE_PERIODS = 10 };

static void account_for_losses(struct sampler *sampler, int64_t lost)
{
    struct spool_writer *writer = sampler_first_writer(sampler);
    const char *lower_rate = sampler->meter == METER_CPU ? "lower -F" : "raise --interval";
    if (writer && lost > 0)
        writer_add(writer, RECORD_KERNEL_LOSS, &lost, sizeof lost, NULL, 0);
    if (lost > 0)
        sampler_note(sampler, true,
                     "%s samples were lost, because the kernel's buffer filled faster than chiri "
                     "could read it; %s%s",
                     units_count(lost).text, lower_rate,
                     sampler->rings.is_cramped ? ", or raise ulimit -l for a larger buffer" : "");
    if (sampler->was_throttled)
        sampler_note(sampler, true,
                     "the kernel held samples back, because they came too fast; %s, or have root "
                     "raise kernel.perf_event_max_sample_rate",
                     lower_rate);
}

static void account_for_gap(struct sampler *sampler, int64_t so_far, int64_t system_ns,
                            bool has_lost)
{
    const struct perf_event_attr *attributes = &sampler->rings.attributes;
    bool is_time = sampler->meter == METER_CPU;
    struct accounted *accounted = &sampler->accounted;
    int64_t gap = so_far - sampler->sampled_events - accounted->charged_events;
    int64_t total = so_far - accounted->events;
    accounted->events = so_far;
    if (is_time && attributes->exclude_kernel) {
        int64_t in_kernel = GREATER(LESSER(gap, system_ns - accounted->kernel_ns), 0);
        accounted->kernel_ns += in_kernel;
        sampler_charge(sampler, NULL, in_kernel);
        gap -= in_kernel;
        if (units_percent(in_kernel, total) > NOTABLE_PERCENT)
            sampler_note(sampler, false,
                         "time in the kernel has no stacks, because this user may not watch the "
                         "kernel; " EVENT_KERNEL_FIX);
    }
    double percent = units_percent(gap, total);
    if (!is_time || percent > VISIBLE_PERCENT)
        sampler_charge(sampler, FRAME_NAME_UNSAMPLED, gap);
    if (percent > NOTABLE_PERCENT && !has_lost &&
        (!is_time || gap > NOTABLE_PERIODS * (int64_t)attributes->sample_period))
        sampler_note(sampler, false,
                     FRAME_NAME_UNSAMPLED " is what threads did after their last sample, or before "
                                          "they could have one; %s",
                     is_time ? "raise -F to see more of it" : "lower --interval to see more of it");
}

static void account_for_multiplexing(struct sampler *sampler, struct ring_totals totals)
{
    static const char fix[] = "stop what else uses the counters, such as another profiler or the "
                              "kernel's NMI watchdog";
    const char *name = sampler->rings.kind->name;
    struct spool_writer *writer = sampler_first_writer(sampler);
    if (totals.never_ran)
        sampler_note(sampler, true, "%s never got a counter, so nothing was counted; %s", name,
                     fix);
    if (totals.scale <= 1 || !writer)
        return;
    writer_add(writer, RECORD_KERNEL_SCALE, &totals.scale, sizeof totals.scale, NULL, 0);
    sampler_note(sampler, true,
                 "%s had a counter for only %.1f%% of the time, so its counts are scaled up; for "
                 "exact ones, %s",
                 name, 100 / totals.scale, fix);
}

int64_t kernel_without_stolen_time(const struct sampler *sampler, int64_t counted, int64_t used_ns)
{
    const struct tasks *tasks = &sampler->tasks;
    if (sampler->meter != METER_CPU || used_ns <= 0 || tasks->has_seen_child || tasks->losses > 0)
        return counted;
    return LESSER(counted, GREATER(used_ns, sampler->sampled_events));
}

void kernel_account(struct sampler *sampler, struct ring_totals totals, int64_t system_ns)
{
    int64_t lost =
        GREATER(sampler->lost_records, totals.lost_records) - sampler->accounted.lost_records;
    sampler->accounted.lost_records += lost;
    account_for_losses(sampler, lost);
    account_for_multiplexing(sampler, totals);
    account_for_gap(sampler, totals.events, system_ns, lost > 0 || sampler->was_throttled);
    sampler->was_throttled = false;
    if (sampler->meter == METER_EVENT && sampler->rings.attributes.exclude_kernel &&
        !event_is_dummy(sampler->rings.kind))
        sampler_note(sampler, false, "only %s in user code are counted; for the kernel's too, %s",
                     sampler->rings.kind->name, EVENT_KERNEL_FIX);
    if (sampler->missing_frames.warning)
        sampler_note(sampler, true, "%s", sampler->missing_frames.warning);
    missing_frames_free(&sampler->missing_frames);
}

bool kernel_is_window_ending(const struct sampler *sampler)
{
    return sampler->accounted.generation != sampler->spools.generation;
}

void kernel_account_for_window(struct sampler *sampler, int64_t used_ns, int64_t system_ns)
{
    sampler->accounted.generation = sampler->spools.generation;
    struct ring_totals totals = rings_totals(&sampler->rings);
    sampler_drain(sampler);
    totals.events = kernel_without_stolen_time(sampler, totals.events, used_ns);
    kernel_account(sampler, totals, system_ns);
}
