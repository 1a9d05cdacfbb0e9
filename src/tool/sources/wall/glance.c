#include "tool/sources/wall/glance.h"

#include "common/base/clock.h"
#include "tool/model/builder.h"
#include "tool/sources/kernel/source.h"
#include "tool/sources/kernel/targets.h"

/* A thread that gets no processor in that time has no stack. */
enum { LONGEST_SAMPLING_MS = 200 };

void glance_prepare(struct run *run)
{
    run->settings = recording_default_settings();
    run->settings.first_meter = METER_WALL;
    run->settings.meters = METER_BIT(METER_WALL);
    run->has_rate = run->is_glance = true;
    run->duration_ns = LONGEST_SAMPLING_MS * NS_PER_MS;
    run->output = "stacks";
}

/* Blocked threads are read where they lie. Only those that run need the kernel's sampling, which
 * takes far longer to set up. */
static bool record(struct run *run, struct error *error)
{
    struct targets targets = { .with_descendants = !run->skips_children };
    bool is_allowed = true;
    VECTOR_EACH(&run->pids, pid)
        is_allowed = is_allowed && targets_name(&targets, *pid, error);
    is_allowed = is_allowed && targets_check_readable(&targets, error);
    thread_list processes = targets_list(&targets);
    run->plan.settings.source = SOURCE_KERNEL;
    if (is_allowed)
        run->observer->begin(run, processes.items, processes.count);
    VECTOR_FREE(&processes);
    targets_free(&targets);
    if (!is_allowed)
        return false;
    while (run->observer->glance(run) == GLANCE_UNFINISHED)
        nanosleep(&(struct timespec){ .tv_nsec = run->settings.period_ns }, NULL);
    struct error cause;
    if (run->observer->glance(run) == GLANCE_NEEDS_SAMPLES && !kernel_source.record(run, &cause))
        builder_note(run->profile, NOTE_WARNING, GLANCE_LACKS_STACKS ": %s", cause.message);
    return true;
}

static bool claims(const struct run *run)
{
    return run->is_glance;
}

const struct recorder glance_source = { .claims = claims, .record = record };
