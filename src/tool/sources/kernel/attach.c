#include "tool/sources/kernel/attach.h"

#include <errno.h>
#include <pwd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/command_line.h"
#include "tool/model/facts.h"
#include "tool/process/proc.h"
#include "tool/process/system_time.h"
#include "tool/sources/kernel/account.h"
#include "tool/util/units.h"

/* A thread that starts between the listing of threads and the opening of its parent's events
 * inherits none. So the listing is repeated, but not for ever: some programs never stop starting
 * them. */
enum { MOST_LISTINGS = 4 };

/* The times are read less often by this much for each child, so that many cost no more than few. */
enum { READING_GAP_NS = 2 * NS_PER_MS };

static bool explain_absence(pid_t pid, struct error *error)
{
    return error_set(error, "there is no running process %d; ps -e or pgrep NAME gives the id",
                     pid);
}

static bool explain_refusal(const struct sampler *sampler, pid_t pid, int cause,
                            struct error *error)
{
    if (cause != EACCES && cause != EPERM)
        return event_explain_failure(sampler->rings.kind, cause, error);
    int64_t owner = proc_status_number(pid, "Uid", false);
    if (owner < 0 || owner == getuid())
        return error_set(error,
                         "process %d may not be inspected: it has changed its user, holds "
                         "capabilities or has made itself undumpable; run chiri as root",
                         pid);
    const struct passwd *user = getpwuid((uid_t)owner);
    return error_set(
        error, "process %d belongs to another user, %s (%d); run chiri as that user, or with sudo",
        pid, user ? user->pw_name : "who has no name here", (int)owner);
}

static bool watch_threads(struct sampler *sampler, pid_t pid, struct error *error)
{
    struct word_map tried = { 0 };
    int failure = 0;
    bool has_new = true;
    for (int listing = 0; listing < MOST_LISTINGS && has_new && !failure; listing++) {
        thread_list threads = proc_threads(pid);
        has_new = false;
        for (size_t i = 0; i < threads.count && !failure; i++) {
            if ((*word_map_at(&tried, (uint64_t)threads.items[i]))++ > 0)
                continue;
            has_new = true;
            failure = rings_watch(&sampler->rings, threads.items[i], listing > 0);
            failure = failure == ESRCH ? 0 : failure;
        }
        VECTOR_FREE(&threads);
    }
    word_map_free(&tried);
    if (failure)
        return explain_refusal(sampler, pid, failure, error);
    return sampler->rings.events.count > 0 || explain_absence(pid, error);
}

static void describe_process(pid_t pid, struct recording *recording)
{
    struct buffer words = { 0 };
    if (!proc_read(pid, "cmdline", &words))
        proc_read(pid, "comm", &words);
    command_line_from_proc(recording->command, buffer_string(&words), words.size);
    buffer_free(&words);
}

/* The watched process, as it was last seen. */
struct target {
    pid_t pid;
    int64_t cpu_ns;
    struct system_time system;
};

/* False when the process has ended. */
static bool read_times(struct target *target, const struct sampler *sampler)
{
    int64_t cpu_ns = proc_cpu_ns(target->pid);
    struct process_state state = { .start_ns = -1 };
    bool is_alive = process_state_read(target->pid, &state);
    if (state.start_ns != target->system.start.start_ns)
        return false;
    target->cpu_ns = cpu_ns;
    system_time_update(&target->system, &state, &sampler->tasks);
    return is_alive;
}

static void sample_until_end(struct run *run, struct sampler *sampler, struct target *target,
                             int signals)
{
    int64_t deadline_ns = run->duration_ns ? clock_now_ns() + run->duration_ns : INT64_MAX;
    for (int64_t next_reading_ns = 0; !run->recording->is_stopped;) {
        int64_t left_ns = deadline_ns - clock_now_ns();
        if (left_ns <= 0 ||
            read(signals, &(struct signalfd_siginfo){ 0 }, sizeof(struct signalfd_siginfo)) > 0)
            return;
        rings_wait(&sampler->rings, signals,
                   (int)LESSER(left_ns / NS_PER_MS + 1, DRAIN_INTERVAL_MS));
        sampler_drain(sampler);
        if (clock_now_ns() >= next_reading_ns) {
            if (!read_times(target, sampler))
                return;
            next_reading_ns =
                clock_now_ns() + (int64_t)target->system.others.count * READING_GAP_NS;
        }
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

static bool record_process(struct run *run, struct sampler *sampler, int signals,
                           struct error *error)
{
    /* The id may be that of any of the process's threads. */
    pid_t pid = (pid_t)proc_status_number(run->pid, "Tgid", false);
    struct process_state before;
    if (pid <= 0 || !process_state_read(pid, &before))
        return kill(run->pid, 0) != 0 && errno == EPERM
                   ? error_set(error,
                               "process %d is another user's, and hidden; run chiri with sudo",
                               run->pid)
                   : explain_absence(run->pid, error);
    int64_t cpu_before_ns = proc_cpu_ns(pid);
    struct target target = { pid, cpu_before_ns, system_time_start(pid, &before) };
    int64_t start_ns = clock_now_ns();
    if (!watch_threads(sampler, pid, error)) {
        system_time_free(&target.system);
        return false;
    }
    tasks_adopt(&sampler->tasks, pid, true);
    describe_process(pid, &run->plan);
    run_save_plan(run);
    sample_until_end(run, sampler, &target, signals);

    struct ring_totals totals = rings_stop(&sampler->rings);
    int64_t wall_ns = clock_now_ns() - start_ns;
    sampler_drain(sampler);
    read_times(&target, sampler);
    int64_t system_ns = target.system.total_ns;
    system_time_free(&target.system);
    totals.events =
        kernel_without_stolen_time(sampler, totals.events, target.cpu_ns - cpu_before_ns);
    record_times(run, sampler, wall_ns, totals.events, system_ns);
    kernel_account(sampler, totals, system_ns);
    if (sampler->samples == 0 && sampler->meter == METER_CPU)
        sampler_note(sampler, true,
                     "process %d was all but idle, so there are no samples; attach while it works, "
                     "or see where it waits with -e context-switches",
                     pid);
    return true;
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
                           ? record_process(run, sampler, signals, error)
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
