#include "tool/sources/kernel/source.h"

#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/period.h"
#include "tool/process/system_time.h"
#include "tool/sources/kernel/account.h"
#include "tool/sources/kernel/attach.h"
#include "tool/util/file.h"
#include "tool/util/units.h"

/* A prime, so as not to fall in step with a loop. Faults can come a million times a second. */
enum { PAGE_FAULTS_BETWEEN_SAMPLES = 17 };

/* The reader gives the first metric the event's own name. */
static const struct mode event_mode = {
    .meter = METER_EVENT,
    .metrics = { { "events", UNIT_COUNT }, { "samples", UNIT_COUNT } },
};
REGISTRY_ADD(chiri_modes, event_mode);

static bool is_timed(const struct run *run)
{
    return !(run->settings.meters & ~(METER_BIT(METER_CPU) | METER_BIT(METER_WALL)));
}

static bool check_options(const struct run *run, struct error *error)
{
    const char *option = run->pids.count ? "-p" : run->event ? "-e" : "--source kernel";
    if (run->event && run->settings.meters != METER_BIT(METER_CPU))
        return error_set_usage(
            error, "-e counts an event in place of time, so it takes no mode; leave out -m");
    if (!is_timed(run))
        return error_set_usage(
            error,
            "%s samples from outside the program, so it cannot have a mode other "
            "than cpu and wall; start the program with chiri record -m MODE -- COMMAND",
            option);
    if (run->settings.source == SOURCE_PERF || run->settings.source == SOURCE_TIMER)
        return error_set_usage(error, "%s needs the kernel source; leave out --source", option);
    if (run->program.gains_privileges)
        return error_set(error,
                         "%s is setuid or setgid, or has capabilities, so the kernel would stop "
                         "sampling it; run chiri as its owner, or profile a copy of it",
                         run->program.binary_path);
    return true;
}

static bool choose_sampling(struct run *run, const struct event_kind *kind,
                            struct sampling *sampling, struct error *error)
{
    const struct event_kind *clock = &event_kinds[EVENT_TASK_CLOCK];
    if (!kind)
        kind = run->event ? event_named(run->event, error) : clock;
    if (!kind)
        return false;
    struct recording_settings *settings = &run->plan.settings;
    int64_t allowed_hz = kernel_setting("/proc/sys/kernel/perf_event_max_sample_rate", INT32_MAX);
    *sampling = (struct sampling){
        .kind = kind,
        .period =
            (uint64_t)(kind == clock ? period_detuned(settings->period_ns) : settings->interval),
        .rate_hz = (uint64_t)LESSER(NS_PER_SECOND / settings->period_ns, allowed_hz),
        .starts_at_exec = !run->pids.count,
        .wants_kernel_frames = run->settings.source == SOURCE_KERNEL,
    };
    if (sampling->period == 0 && kind->type == PERF_TYPE_SOFTWARE)
        sampling->period =
            kind == &event_kinds[EVENT_PAGE_FAULTS] ? PAGE_FAULTS_BETWEEN_SAMPLES : 1;
    settings->source = SOURCE_KERNEL;
    if (kind != clock) {
        settings->first_meter = METER_EVENT;
        settings->meters = METER_BIT(METER_EVENT);
    }
    run_save_plan(run);
    return true;
}

/* Each thread takes a descriptor for each processor, and each mapped file one. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static void sample_to_end(struct run *run, struct sampler *sampler, struct launch *launch)
{
    struct system_time system = { 0 };
    while (!run->recording->is_stopped && !launch_poll(launch, 0)) {
        sampler_wait(sampler, launch->signals, launch->deadline_ns);
        sampler_drain(sampler);
        if (kernel_is_window_ending(sampler)) {
            system_time_update(&system, &sampler->tasks);
            kernel_account_for_window(sampler, proc_cpu_ns(launch->pid), system.total_ns);
        }
    }
    system_time_free(&system);
    struct ring_totals totals = sampler_stop(sampler);
    sampler_drain(sampler);
    bool was_cut_short = !launch->outcome.is_known;
    while (!launch_poll(launch, -1))
        continue;
    /* The events end before their threads have quite done so. */
    int64_t used_ns = launch->outcome.user_ns + launch->outcome.system_ns;
    if (sampler->meter == METER_CPU && !was_cut_short)
        totals.events =
            kernel_without_stolen_time(sampler, GREATER(totals.events, used_ns), used_ns);
    kernel_account(sampler, totals, launch->outcome.system_ns);
}

static bool find_descendants(void *context, pid_t program, descendant_list *found)
{
    struct sampler *sampler = context;
    sampler_drain(sampler);
    VECTOR_EACH(&sampler->tasks.processes.entries, entry) {
        const struct task_process *process = (const struct task_process *)(uintptr_t)entry->value;
        if (process && process->pid != program)
            VECTOR_PUSH(found, (struct descendant){ process->pid, process->is_copy_of_first,
                                                    clock_now_ns() });
    }
    /* Any of them may have forked since. */
    return found->count > 0;
}

static bool launch_record(struct run *run, struct sampler *sampler, struct error *error)
{
    struct launch launch;
    if (!run_prepare_launch(run, &launch, run->program.path, run->words, error))
        return false;
    launch.survivors.finder = (struct descendant_finder){ find_descendants, sampler };
    if (sampler->stops.copier.period_ns || sampler->extension)
        launch_allow_tracer(&launch);
    allow_many_descriptors();
    tasks_adopt(&sampler->tasks, launch.pid, false);
    int failure = rings_watch(&sampler->rings, launch.pid, false);
    if (failure) {
        launch_close(&launch);
        return event_explain_failure(sampler->rings.kind, failure, error);
    }
    if (sampler->extension)
        sampler->extension->start(sampler->extension->context, sampler, &launch.pid, 1);
    bool has_started = launch_release(&launch, error);
    if (has_started)
        sample_to_end(run, sampler, &launch);
    run_close_launch(run, &launch);
    return has_started;
}

static void allow_stops(struct run *run, struct sampler *sampler)
{
    int64_t highest_hz = run->has_rate ? STOPS_HIGHEST_RATE_HZ : STOPS_USUAL_RATE_HZ;
    int64_t period_ns = GREATER(run->settings.period_ns, NS_PER_SECOND / highest_hz);
    if (!sampler_allow_stops(sampler, period_detuned(period_ns),
                             run->pids.count ? run->pids.items[0] : 0))
        return;
    run->plan.settings.period_ns = period_ns;
    run_save_plan(run);
}

static bool was_asked_for(const struct run *run)
{
    return run->pids.count || run->event || run->settings.source == SOURCE_KERNEL;
}

bool kernel_record(struct run *run, const struct sampler_extension *extension, struct error *error)
{
    struct sampling sampling;
    if (!check_options(run, error) ||
        !choose_sampling(run, extension ? extension->kind : NULL, &sampling, error))
        return false;
    if (run->pids.count)
        allow_many_descriptors();
    struct sampler sampler;
    bool is_open = sampler_open(&sampler, sampling, run->recording, run->folder, error);
    sampler.extension = extension;
    if (!is_open && !was_asked_for(run))
        error_prefix(error, "%s %s, so only perf events can sample it", run->program.binary_path,
                     run->program.is_static ? "is statically linked" : "cannot load chiri's agent");
    if (is_open)
        allow_stops(run, &sampler);
    bool is_recorded =
        is_open && (run->pids.count ? attach_record : launch_record)(run, &sampler, error);
    sampler_close(&sampler);
    return is_recorded;
}

static bool record(struct run *run, struct error *error)
{
    return kernel_record(run, NULL, error);
}

/* The go command may be dynamic, but what it builds and runs is mostly static. */
static bool runs_go_program(const struct run *run)
{
    char *const *words = run->words;
    if (strcmp(file_base_name(words[0]), "go") != 0 || !words[1] ||
        (strcmp(words[1], "run") != 0 && strcmp(words[1], "test") != 0))
        return false;
    struct perf_event_attr attributes = event_attributes(&event_kinds[EVENT_TASK_CLOCK], false);
    int descriptor = event_open(&attributes, 0, -1);
    return descriptor >= 0 && close(descriptor) == 0;
}

static bool claims(const struct run *run)
{
    return was_asked_for(run) ||
           (run->settings.source == SOURCE_AUTO && is_timed(run) &&
            (run->program.is_static || run->program.is_foreign || runs_go_program(run)));
}

const struct recorder kernel_source = { .claims = claims, .record = record };
