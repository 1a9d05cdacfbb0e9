#include "tool/sources/kernel/attach.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/command_line.h"
#include "tool/model/facts.h"
#include "tool/process/proc.h"
#include "tool/process/system_time.h"
#include "tool/sources/kernel/account.h"
#include "tool/sources/kernel/targets.h"
#include "tool/util/units.h"

/* A process that ends takes with it what its times have grown by since they were last read. So they
 * are read often enough to keep that to a small part of the life of even the youngest, and less
 * often by a gap for each child, so that many cost no more than few. */
enum { READINGS_IN_LIFE = 50, READING_GAP_NS = 2 * NS_PER_MS, SHORTEST_GAP_NS = 15 * NS_PER_MS };

enum { GLANCE_GAP_NS = 2 * NS_PER_MS };

static void describe_process(pid_t pid, struct recording *recording)
{
    struct buffer words = { 0 };
    if (!proc_read(pid, "cmdline", &words))
        proc_read(pid, "comm", &words);
    command_line_from_proc(recording->command, buffer_string(&words), words.size);
    buffer_free(&words);
}

/* As they were last seen. */
struct times {
    int64_t first_cpu_ns; /* of the first process alone */
    struct system_time system;
    int64_t cpu_before_ns; /* the first of these, at the start */
};

/* False when all that were named have ended. */
static bool read_times(struct times *times, const struct targets *targets,
                       const struct sampler *sampler)
{
    times->first_cpu_ns = GREATER(times->first_cpu_ns, proc_cpu_ns(targets->watched.items[0]));
    system_time_update(&times->system, &sampler->tasks);
    return targets_is_any_named_alive(targets);
}

static int64_t reading_gap_ns(const struct times *times, const struct sampler *sampler)
{
    int64_t by_age_ns = (clock_now_ns() - sampler->last_process_ns) / READINGS_IN_LIFE;
    return GREATER(LESSER(by_age_ns, NS_PER_SECOND), SHORTEST_GAP_NS) +
           ((int64_t)times->system.processes.count - 1) * READING_GAP_NS;
}

static void sample_until_end(struct run *run, struct sampler *sampler,
                             const struct targets *targets, struct times *times, int signals)
{
    int64_t deadline_ns = run->duration_ns ? clock_now_ns() + run->duration_ns : INT64_MAX;
    for (int64_t last_reading_ns = 0; !run->recording->is_stopped;) {
        if (clock_now_ns() >= deadline_ns ||
            read(signals, &(struct signalfd_siginfo){ 0 }, sizeof(struct signalfd_siginfo)) > 0)
            return;
        if (run->is_glance && run->observer->glance(run) == GLANCE_COMPLETE)
            return;
        sampler_wait(sampler, signals,
                     run->is_glance ? clock_now_ns() + GLANCE_GAP_NS : deadline_ns);
        sampler_drain(sampler);
        if (clock_now_ns() - last_reading_ns >= reading_gap_ns(times, sampler) ||
            kernel_is_window_ending(sampler)) {
            if (!read_times(times, targets, sampler))
                return;
            last_reading_ns = clock_now_ns();
        }
        if (kernel_is_window_ending(sampler))
            kernel_account_for_window(sampler, times->first_cpu_ns - times->cpu_before_ns,
                                      times->system.total_ns);
        if (run->progress)
            run->progress("recording until Ctrl-C; samples", (size_t)sampler->samples, 0);
    }
}

static void record_times(struct run *run, const struct sampler *sampler, int64_t wall_ns,
                         int64_t cpu_ns, int64_t system_ns)
{
    facts_set_number(run->profile, FACT_WALL, UNIT_NANOSECONDS, wall_ns);
    if (sampler->meter != METER_CPU)
        return;
    system_ns = LESSER(system_ns, cpu_ns);
    facts_set_number(run->profile, FACT_USER, UNIT_NANOSECONDS, cpu_ns - system_ns);
    facts_set_number(run->profile, FACT_SYSTEM, UNIT_NANOSECONDS, system_ns);
}

static void add_notes(const struct run *run, struct sampler *sampler, const struct targets *targets,
                      int64_t cpu_ns)
{
    enum { IDLE_PERIODS = 10 }; /* more than that without a sample was spent in the kernel */
    if (targets->refused_count > 0)
        sampler_note(sampler, true,
                     "%zu of the descendants could not be sampled, such as process %d (%s); %s",
                     targets->refused_count, targets->refused_pid, strerror(targets->refused_cause),
                     targets->refused_cause == EMFILE ? "raise ulimit -n" : "run chiri as root");
    if (sampler->samples == 0 && sampler->meter == METER_CPU && !run->observer &&
        cpu_ns < IDLE_PERIODS * run->settings.period_ns)
        sampler_note(sampler, true,
                     "process %d%s all but idle, so there are no samples; attach while it works, "
                     "or see where it waits with -m wall, or chiri stacks",
                     targets->watched.items[0],
                     targets->watched.count > 1 ? " and the others were" : " was");
}

static void record_targets(struct run *run, struct sampler *sampler, const struct targets *targets,
                           int signals)
{
    pid_t first = targets->watched.items[0];
    sampler_adopt(sampler, targets->watched.items, targets->watched.count);
    if (run->observer)
        run->observer->begin(run, targets->watched.items, targets->watched.count);
    int64_t cpu_before_ns = proc_cpu_ns(first);
    struct times times = { cpu_before_ns, system_time_start(&targets->watched), cpu_before_ns };
    describe_process(first, &run->plan);
    run_save_plan(run);
    sample_until_end(run, sampler, targets, &times, signals);

    if (run->observer)
        run->observer->end(run);
    struct ring_totals totals = sampler_stop(sampler);
    int64_t wall_ns = clock_now_ns() - sampler->start_ns;
    sampler_drain(sampler);
    read_times(&times, targets, sampler);
    int64_t system_ns = times.system.total_ns;
    system_time_free(&times.system);
    totals.events =
        kernel_without_stolen_time(sampler, totals.events, times.first_cpu_ns - cpu_before_ns);
    record_times(run, sampler, wall_ns, totals.events, system_ns);
    kernel_account(sampler, totals, system_ns);
    add_notes(run, sampler, targets, totals.events);
}

static bool record_processes(struct run *run, struct sampler *sampler, int signals,
                             struct error *error)
{
    struct targets targets = { .with_descendants = !run->skips_children };
    bool is_watching = true;
    VECTOR_EACH(&run->pids, pid)
        is_watching = is_watching && targets_name(&targets, *pid, error);
    is_watching = is_watching && targets_watch(&targets, &sampler->rings, error) &&
                  (!run->observer || targets_check_readable(&targets, error));
    if (is_watching)
        record_targets(run, sampler, &targets, signals);
    targets_free(&targets);
    return is_watching;
}

bool attach_record(struct run *run, struct sampler *sampler, struct error *error)
{
    sigset_t stopping;
    sigset_t before;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGHUP);
    sigprocmask(SIG_BLOCK, &stopping, &before);
    int signals = signalfd(-1, &stopping, SFD_CLOEXEC | SFD_NONBLOCK);
    bool is_recorded = signals >= 0
                           ? record_processes(run, sampler, signals, error)
                           : error_set(error, "cannot wait for signals: %s", strerror(errno));
    /* One that was sent twice, as timeout(1) does, must not end chiri before the profile is saved.
     */
    while (sigtimedwait(&stopping, NULL, &(struct timespec){ 0 }) > 0)
        continue;
    if (signals >= 0)
        close(signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return is_recorded;
}
