#include "tool/decode/account.h"

#include <errno.h>

#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/util/buffer.h"
#include "tool/util/units.h"

/* Below these, a gap between the samples and the kernel's count is the ordinary cost of exiting. */
enum { NOTABLE_GAP_PERCENT = 5, NOTABLE_GAP_MS = 30 };

#define SPOOL_LIMIT_FIX "record for less time or at a lower rate, or raise ulimit -f and -v"

static int64_t sum_counter(const struct finalize *finalize, enum spool_counter counter)
{
    uint64_t sum = 0;
    VECTOR_EACH(&finalize->images, image)
        sum += (uint64_t)(*image)->header.counters[counter];
    return (int64_t)sum;
}

static void describe_modes(const struct finalize *finalize)
{
    const struct recording_settings *settings = &finalize->recording->settings;
    struct buffer names = { 0 };
    for (uint32_t i = 0; i < METER_COUNT; i++) {
        const struct mode *mode = mode_of_meter((settings->first_meter + i) % METER_COUNT);
        if (mode && mode->name && (settings->meters & METER_BIT(mode->meter)))
            buffer_format(&names, "%s%s", names.size ? "," : "", mode->name);
    }
    if (names.size)
        facts_set_text(finalize->profile, FACT_MODES, buffer_string(&names));
    buffer_free(&names);
}

static void describe_outcome(const struct finalize *finalize)
{
    const struct recording_outcome *outcome = &finalize->recording->outcome;
    const struct {
        const char *name;
        const char *unit;
        int64_t number;
    } facts[] = {
        { FACT_EXIT_STATUS, UNIT_COUNT, outcome->status },
        { FACT_WALL, UNIT_NANOSECONDS, outcome->wall_ns },
        { FACT_USER, UNIT_NANOSECONDS, outcome->user_ns },
        { FACT_SYSTEM, UNIT_NANOSECONDS, outcome->system_ns },
        { FACT_PEAK_RESIDENT, UNIT_BYTES, outcome->peak_resident_bytes },
        { FACT_MINOR_FAULTS, UNIT_COUNT, outcome->minor_faults },
        { FACT_MAJOR_FAULTS, UNIT_COUNT, outcome->major_faults },
    };
    for (size_t i = 0; outcome->is_known && i < COUNT_OF(facts); i++) {
        if (facts[i].number >= 0 && !facts_find(finalize->profile, facts[i].name))
            facts_set_number(finalize->profile, facts[i].name, facts[i].unit, facts[i].number);
    }
}

static void describe_clock(const struct finalize *finalize)
{
    struct profile *profile = finalize->profile;
    const struct recording_settings *settings = &finalize->recording->settings;
    if (!(settings->meters & (METER_BIT(METER_CPU) | METER_BIT(METER_WALL))) ||
        settings->period_ns <= 0)
        return;
    facts_set_number(profile, FACT_ASKED_RATE, UNIT_COUNT,
                     (NS_PER_SECOND + settings->period_ns / 2) / settings->period_ns);
    int64_t on_perf = sum_counter(finalize, COUNTER_PERF_THREADS);
    int64_t on_timers = sum_counter(finalize, COUNTER_TIMER_THREADS);
    if (!facts_find(profile, FACT_SOURCE) && (on_perf || on_timers))
        facts_set_text(profile, FACT_SOURCE, on_perf ? "perf" : "timer");

    int cause = 0;
    VECTOR_EACH(&finalize->images, image)
        cause = cause ? cause : (int)(*image)->header.counters[COUNTER_PERF_ERRNO];
    if (cause && (finalize->recording->filters_without[SANDBOX_PERF] ||
                  finalize->recording->filters_without[SANDBOX_THREADS]))
        builder_note(profile, NOTE_HINT,
                     "the program's seccomp filter forbids perf events, so CPU timers sampled some "
                     "threads, at a lower rate; their times are right");
    else if (cause && on_perf)
        builder_note(
            profile, NOTE_HINT,
            "%s threads got no perf event (%s) and were sampled on CPU timers, at a lower rate; "
            "their times are right. Higher limits on locked memory, descriptors and threads "
            "(ulimit -l, -n, -u) "
            "may help",
            units_count(on_timers).text, strerror(cause));
    else if (cause)
        builder_note(profile, NOTE_HINT,
                     "perf events are not allowed here (%s), so CPU timers took the samples, at "
                     "the kernel's "
                     "tick rate; the times are right. chiri doctor says how to allow them",
                     strerror(cause));
}

static void note_lack_of_room(const struct finalize *finalize)
{
    int64_t samples = sum_counter(finalize, COUNTER_LOST_SAMPLES);
    int64_t records = sum_counter(finalize, COUNTER_LOST_RECORDS);
    facts_add_number(finalize->profile, FACT_LOST_SAMPLES, UNIT_COUNT, samples);
    int64_t shortened = sum_counter(finalize, COUNTER_SHORTENED_STACKS);
    if (shortened)
        builder_note(finalize->profile, NOTE_WARNING,
                     "%s stacks lost their middle to " FRAME_NAME_OMITTED ", because a spool "
                     "neared its size limit; " SPOOL_LIMIT_FIX,
                     units_count(shortened).text);
    if (!samples && !records)
        return;
    const char *cause = "a spool reached its size limit; " SPOOL_LIMIT_FIX;
    VECTOR_EACH(&finalize->images, image) {
        int64_t failure = (*image)->header.counters[COUNTER_GROWTH_ERRNO];
        if (failure)
            cause = failure == ENOSPC
                        ? "the disk was full; set TMPDIR to a folder with free space"
                        : "the program had used up its address space; raise ulimit -v";
    }
    builder_note(finalize->profile, NOTE_WARNING,
                 "%s samples and %s other records were lost, because %s", units_count(samples).text,
                 units_count(records).text, cause);
}

static void note_lack_of_names(const struct finalize *finalize)
{
    int64_t labels = sum_counter(finalize, COUNTER_LUMPED_LABELS);
    if (labels)
        builder_note(finalize->profile, NOTE_WARNING,
                     "%s label values read " LABEL_OTHER_VALUES ", because a process had no room "
                     "for more distinct ones; label by kind, not by id",
                     units_count(labels).text);
    int64_t names = sum_counter(finalize, COUNTER_LOST_NAMES);
    if (names)
        builder_note(finalize->profile, NOTE_WARNING,
                     "%s times the agent had no memory for the name of a method, class or library, "
                     "so such frames are unnamed or count as generated code; raise ulimit -v and "
                     "-d, or record for less time",
                     units_count(names).text);
}

static void note_losses(const struct finalize *finalize)
{
    struct profile *profile = finalize->profile;
    const struct recording *recording = finalize->recording;
    note_lack_of_room(finalize);
    note_lack_of_names(finalize);
    int cause = recording->lost_image_errno;
    const char *fix = cause == ENOSPC ? "; set TMPDIR to a folder with free space"
                      : cause == ENOENT
                          ? "; the program deleted them, so set TMPDIR to another folder"
                      : cause == ETIMEDOUT ? "; they began while chiri was stopped"
                      : cause == EMFILE    ? "; raise ulimit -n"
                                           : "";
    uint32_t images =
        recording->lost_images - (finalize->window ? finalize->window->lost_images : 0);
    if (images)
        builder_note(profile, NOTE_WARNING,
                     "%s processes are missing, because they could not store their samples (%s)%s",
                     units_count(images).text, strerror(cause),
                     cause == EACCES ? "; if they changed their user, run chiri as that user"
                                     : fix);
    int64_t threads = sum_counter(finalize, COUNTER_LOST_THREADS);
    if (threads)
        builder_note(profile, NOTE_WARNING,
                     "%s threads are missing, because the system gave them no clock or memory; "
                     "raise ulimit -i and -v",
                     units_count(threads).text);
    if (recording->filters_without[SANDBOX_AGENT])
        builder_note(profile, NOTE_WARNING,
                     "a seccomp filter forbids system calls that the agent needs, so the processes "
                     "under it are recorded only up to when it was set; use --source kernel, or "
                     "turn the program's sandbox off");
    int64_t blocked_ns = sum_counter(finalize, COUNTER_BLOCKED_NS);
    if (blocked_ns > NOTABLE_GAP_MS * NS_PER_MS)
        builder_note(profile, NOTE_WARNING,
                     "%s of CPU time is under [signal blocked]: the program blocked the agent's "
                     "signal in a way that cannot be wrapped, or was handling a fault; --source "
                     "kernel has those stacks",
                     units_time(blocked_ns).text);
    if (finalize->damaged_items)
        builder_note(
            profile, NOTE_WARNING,
            "%s items of the recording were damaged and left out; the program may have written "
            "over memory that is not its own",
            units_count(finalize->damaged_items).text);
    VECTOR_EACH(&finalize->images, image) {
        uint64_t budget = LESSER(recording->settings.timeline_bytes, (*image)->header.capacity / 2);
        if ((uint64_t)(*image)->header.counters[COUNTER_TIMELINE_BYTES] > budget / 2)
            builder_note(profile, NOTE_HINT,
                         "the recording is long, so its timeline grows coarser toward the end; the "
                         "totals are whole");
    }
}

/* The kernel's own count of the CPU time shows whatever the agent never saw. In wall mode it also
 * holds the time of the agent's own thread, and so shows nothing. */
static void note_unsampled_time(const struct finalize *finalize)
{
    const struct recording *recording = finalize->recording;
    struct profile *profile = finalize->profile;
    if (!(recording->outcome.is_known || finalize->has_regions) || recording->was_paused ||
        recording->filters_without[SANDBOX_AGENT] ||
        !(recording->settings.meters & METER_BIT(METER_CPU)) ||
        recording->settings.meters & METER_BIT(METER_WALL))
        return;
    uint64_t used_ns = (uint64_t)facts_number(profile, FACT_USER, 0) +
                       (uint64_t)facts_number(profile, FACT_SYSTEM, 0) -
                       (uint64_t)sum_counter(finalize, COUNTER_SETUP_NS);
    int64_t gap_ns =
        (int64_t)(used_ns - (uint64_t)profile_total(profile, finalize->metrics[METER_CPU][0]) -
                  (uint64_t)(finalize->window ? finalize->window->cpu_ns : 0));
    double percent = units_percent(gap_ns, (int64_t)used_ns);
    if (percent > NOTABLE_GAP_PERCENT && gap_ns > NOTABLE_GAP_MS * NS_PER_MS)
        builder_note(profile, NOTE_WARNING, "%s of CPU time (%.0f%%) is in no sample: %s",
                     units_time(gap_ns).text, percent,
                     recording->outcome.is_known
                         ? "threads spent it after their last sample, or processes ran without the "
                           "agent because they are static or setuid or had their environment "
                           "cleared; --source kernel sees those too"
                         : "an agent that was loaded late does not see every new thread; chiri "
                           "record does");
}

void account_for_recording(const struct finalize *finalize)
{
    struct profile *profile = finalize->profile;
    const struct recording *recording = finalize->recording;
    if (recording->command[0] && !facts_find(profile, FACT_COMMAND))
        facts_set_text(profile, FACT_COMMAND, recording->command);
    facts_set_number(profile, FACT_STARTED, UNIT_COUNT, recording->start_unix_ns);
    describe_modes(finalize);
    bool sees_all = finalize->window ? finalize->window->is_last : !finalize->is_continued;
    if (sees_all)
        describe_outcome(finalize);
    describe_clock(finalize);
    note_losses(finalize);
    if (sees_all)
        note_unsampled_time(finalize);
}

void account_for_window(const struct finalize *finalize)
{
    static const char *const of_whole_run[] = { FACT_USER, FACT_SYSTEM, FACT_PEAK_RESIDENT,
                                                FACT_MINOR_FAULTS, FACT_MAJOR_FAULTS };
    struct profile *profile = finalize->profile;
    struct window *window = finalize->window;
    size_t kept = 0;
    VECTOR_EACH(&profile->facts, fact) {
        bool is_kept = true;
        for (size_t i = 0; i < COUNT_OF(of_whole_run); i++)
            is_kept &= strcmp(profile_string(profile, fact->name), of_whole_run[i]) != 0;
        if (is_kept)
            profile->facts.items[kept++] = *fact;
    }
    profile->facts.count = kept;
    facts_set_number(profile, FACT_WINDOW, UNIT_COUNT, window->number);
    facts_set_number(profile, FACT_STARTED, UNIT_COUNT, window->start_unix_ns);
    facts_set_number(profile, FACT_WALL, UNIT_NANOSECONDS, window->end_ns - window->start_ns);
    window->lost_images = finalize->recording->lost_images;
    if (finalize->recording->settings.meters & METER_BIT(METER_CPU))
        window->cpu_ns += profile_total(profile, finalize->metrics[METER_CPU][0]) +
                          sum_counter(finalize, COUNTER_SETUP_NS);
}
