#include "tool/sources/calls/source.h"

#include <errno.h>

#include "common/base/clock.h"
#include "tool/model/builder.h"
#include "tool/sources/calls/breakpoints.h"
#include "tool/sources/calls/findings.h"
#include "tool/sources/calls/holds.h"
#include "tool/sources/kernel/source.h"
#include "tool/util/units.h"

enum {
    /* Where each stack costs the program a stop, only some calls get one after this many stops and
     * this long. The interval is a prime, so as not to fall in step with a loop. */
    STOPS_AT_EVERY_CALL = 100000,
    SECONDS_AT_EVERY_CALL = 20,
    INTERVAL_AFTER_THOSE = 97,
    LONGEST_SERVING_MS = 10,
};

/* The rings' own event only reports threads and mappings. */
static const struct event_kind calls_kind = { "calls", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY };

struct counting {
    struct run *run;
    struct call_functions functions;
    struct breakpoints breakpoints;
    struct tracer tracer;
    struct error why_untraced;
    bool has_missed_holds;
    int64_t start_ns;
    int64_t calls_with_stacks; /* when the interval was raised; or 0 */
};

static void say_what_is_absent(const struct counting *counting)
{
    VECTOR_EACH(&counting->functions.named, function) {
        if (function->was_found || !counting->run->say)
            continue;
        struct buffer text = { 0 };
        findings_explain_absence(function, &text);
        counting->run->say("%s\nwatching for it in what is loaded later", text.bytes);
        buffer_free(&text);
    }
}

static void start(void *context, struct sampler *sampler, const pid_t *pids, size_t count)
{
    struct counting *counting = context;
    bool is_traced = holds_start(&counting->tracer, pids, count, &counting->why_untraced);
    if (is_traced)
        sampler->rings.further_descriptor = counting->tracer.socket;
    else
        tracer_end(&counting->tracer);
    sampler->stops_at_samples = is_traced;
    counting->breakpoints = (struct breakpoints){ &counting->functions,
                                                  sampler,
                                                  GREATER(counting->run->settings.interval, 1),
                                                  is_traced,
                                                  { sampler->rings.copier } };
    if (counting->run->pids.count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        breakpoints_adopt(&counting->breakpoints, pids[i]);
    bool is_hopeless = true;
    VECTOR_EACH(&counting->functions.named, function)
        is_hopeless &= function->trouble && !function->was_found;
    if (is_hopeless)
        recording_stop(counting->run->recording);
    else
        say_what_is_absent(counting);
}

static void follow(void *context, const struct ring_record *record)
{
    breakpoints_follow(&((struct counting *)context)->breakpoints, record);
}

static bool weigh(void *context, struct task_thread *thread, uint64_t event,
                  struct taken_sample *sample)
{
    return breakpoints_weigh(&((struct counting *)context)->breakpoints, thread, event, sample);
}

static void serve_hold(struct counting *counting, const struct hold *hold)
{
    struct sampler *sampler = counting->breakpoints.sampler;
    sampler_drain_until(sampler, clock_now_ns());
    if (hold->number > STOPS_AT_EVERY_CALL && !sampler->rings.copier &&
        !counting->run->settings.interval && !counting->calls_with_stacks &&
        clock_now_ns() - counting->start_ns > SECONDS_AT_EVERY_CALL * NS_PER_SECOND) {
        counting->breakpoints.interval = INTERVAL_AFTER_THOSE;
        counting->calls_with_stacks = sampler->samples;
    }
    struct perf_sample stop;
    perf_sample_parse_copy(cursor_over(&hold->thread, sizeof hold->thread), &stop);
    breakpoints_prepare(&counting->breakpoints, hold->tid, thread_sample_of_perf(&stop));
    counting->has_missed_holds |= hold->has_missed;
    holds_release(&counting->tracer, hold);
}

/* One hold mostly follows another, and a turn of the caller's loop costs more than either. */
static void serve(void *context)
{
    struct counting *counting = context;
    int64_t until_ns = clock_now_ns() + LONGEST_SERVING_MS * NS_PER_MS;
    struct hold hold;
    for (int timeout_ms = 0; counting->tracer.pid && clock_now_ns() < until_ns &&
                             holds_next(&counting->tracer, timeout_ms, &hold);
         timeout_ms = 1)
        serve_hold(counting, &hold);
    if (counting->tracer.pid && !tracer_is_alive(&counting->tracer)) {
        counting->breakpoints.sampler->rings.further_descriptor = -1;
        counting->has_missed_holds = true;
        tracer_end(&counting->tracer);
    }
    breakpoints_update(&counting->breakpoints);
}

static void stop(void *context)
{
    struct counting *counting = context;
    breakpoints_disable(&counting->breakpoints);
    for (struct hold hold; counting->tracer.pid && holds_next(&counting->tracer, 0, &hold);)
        counting->has_missed_holds |= hold.has_missed;
    tracer_end(&counting->tracer);
    sampler_drain_until(counting->breakpoints.sampler, clock_now_ns());
    breakpoints_finish(&counting->breakpoints);
}

static char *explain_failure(int cause)
{
    const char *reason =
        cause == ENOSPC ? "a debugger or another profiler has the processor's breakpoints; stop it"
        : cause == EMFILE ? "there are too few file descriptors; raise ulimit -n"
        : cause == EACCES || cause == EPERM
            ? "this user may not watch the process; run chiri as root"
            : "this machine or kernel has no execution breakpoints; use -m instructions";
    return memory_format("a breakpoint could not be placed (%s): %s", strerror(cause), reason);
}

static void note_missed_calls(const struct counting *counting, struct profile *profile)
{
    const struct breakpoints *breakpoints = &counting->breakpoints;
    if (counting->has_missed_holds)
        builder_note(profile, NOTE_WARNING,
                     "the program ran on while chiri or its tracer was stopped, so the calls of "
                     "new threads, programs and libraries may be missing");
    else if (breakpoints->lateness == LATE_WITHOUT_HOOK)
        builder_note(profile, NOTE_WARNING,
                     "the first calls into a library that was loaded later may be missing, because "
                     "no breakpoint was left for the loader; count fewer functions at once");
    else if (breakpoints->lateness == LATE_SIGNAL_BLOCKED)
        builder_note(
            profile, NOTE_WARNING,
            "the first calls into a library may be missing, because the thread that loaded it "
            "blocks SIGURG, by which chiri would have held it; attach once it is loaded");
    else if (breakpoints->lateness == LATE_UNTRACED)
        builder_note(profile, NOTE_WARNING,
                     "the first calls in each new program or library may be missing, because chiri "
                     "cannot hold the process there: %s",
                     counting->why_untraced.message);
}

static void note_missed_stacks(const struct counting *counting, struct profile *profile)
{
    const struct breakpoints *breakpoints = &counting->breakpoints;
    if (counting->calls_with_stacks)
        builder_note(profile, NOTE_HINT,
                     "after the first %s calls, one in %d had its stack taken; the total is exact, "
                     "and with --interval 1 each caller's count is too",
                     units_count(counting->calls_with_stacks).text, INTERVAL_AFTER_THOSE);
    if (breakpoints->unsampled > 0)
        builder_note(
            profile, NOTE_HINT, "the calls under [unsampled] are counted, but have no stack%s",
            breakpoints->interval > 1 ? ": each thread made them after its last sample" : "");
}

static bool report(const struct counting *counting, struct error *error)
{
    const struct breakpoints *breakpoints = &counting->breakpoints;
    struct profile *profile = counting->run->profile;
    if (breakpoints->failure) {
        char *text = explain_failure(breakpoints->failure);
        builder_note(profile, NOTE_WARNING, "some calls are not counted: %s", text);
        if (breakpoints->calls == 0)
            error_set(error, "%s", text);
        free(text);
        if (breakpoints->calls == 0)
            return false;
    }
    note_missed_calls(counting, profile);
    note_missed_stacks(counting, profile);
    if (breakpoints->calls == 0)
        builder_note(profile, NOTE_HINT, "there was no call while chiri was counting");
    return findings_report(&counting->functions, profile, error);
}

static bool record(struct run *run, struct error *error)
{
    struct counting counting = { run, .start_ns = clock_now_ns() };
    const struct sampler_extension extension = { &calls_kind, &counting, start, follow,
                                                 weigh,       serve,     stop };
    bool is_recorded = call_functions_parse(&counting.functions, run->event, error) &&
                       (!run->words || call_functions_check_program(
                                           &counting.functions, run->program.binary_path, error)) &&
                       kernel_record(run, &extension, error) && report(&counting, error);
    tracer_end(&counting.tracer);
    call_functions_free(&counting.functions);
    return is_recorded;
}

bool calls_is_event(const char *event)
{
    return strncmp(event, CALL_PREFIX, strlen(CALL_PREFIX)) == 0;
}

static bool claims(const struct run *run)
{
    return run->event && calls_is_event(run->event);
}

const struct recorder calls_source = { .claims = claims, .record = record };
