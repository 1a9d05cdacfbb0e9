#include "agent/ruby/allocations/gap.h"

#include <signal.h>

#include "agent/ruby/allocations/collector.h"
#include "agent/ruby/allocations/sites.h"
#include "agent/runtime/labels.h"
#include "agent/runtime/timer.h"
#include "common/spool/objects.h"

/* More than the last levels of a recursion and its exception make. */
enum { NOTABLE_OBJECTS = 1000 };

/* Under this name it passes the agent's own wrapper by. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

static _Atomic(const struct ruby_job *) open_closer; /* NULL without a gap */
static size_t objects_before;
static uint32_t epoch;
static struct sigaction earlier_action;

void gap_trigger_closer(void)
{
    const struct ruby_job *closer = open_closer;
    if (closer)
        ruby_job_trigger(closer);
}

/* A recursion that has safe points runs the job while its stack is still full, and Ruby has no
 * event for the overflow itself. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    if (ruby_api.ruby_native_thread_p())
        gap_trigger_closer();
    earlier_action.sa_sigaction(number, info, context);
}

static void watch_faults(void)
{
    struct sigaction action;
    if (__sigaction(SIGSEGV, NULL, &action) != 0 || !(action.sa_flags & SA_SIGINFO) ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        action.sa_sigaction == on_fault)
        return;
    earlier_action = action;
    action.sa_sigaction = on_fault;
    __sigaction(SIGSEGV, &action, NULL);
}

static void stop_watching_faults(void)
{
    struct sigaction action;
    if (__sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_sigaction == on_fault)
        __sigaction(SIGSEGV, &earlier_action, NULL);
}

/* A thread's state is one of these, or its timer's id plus FIRST_TIMER. */
enum { NO_TIMER, THREAD_ENDED, FIRST_TIMER };

static _Atomic int *timer_of(struct thread *thread)
{
    return THREAD_STATE(thread, FEATURE_OBJECTS, _Atomic int);
}

/* Ruby has no event for a recursion that turns back either, and a job that triggered itself would
 * never let the program go on. So each tick of a running thread triggers it. Where CPU time is
 * sampled, the ticks come anyway. */
void gap_start_ticks(struct thread *thread)
{
    if (!open_closer || *timer_of(thread) != NO_TIMER ||
        session->settings.meters & (METER_BIT(METER_CPU) | METER_BIT(METER_WALL)))
        return;
    int timer = timer_start(thread->tid, SIGNAL_FROM_TIMER, true);
    int expected = NO_TIMER;
    if (timer >= 0 &&
        !atomic_compare_exchange_strong(timer_of(thread), &expected, FIRST_TIMER + timer))
        timer_stop(timer);
}

static void stop_ticks(struct thread *thread, int new_state)
{
    int state = atomic_exchange(timer_of(thread), new_state);
    if (state >= FIRST_TIMER)
        timer_stop(state - FIRST_TIMER);
}

void gap_end_ticks(struct thread *thread)
{
    stop_ticks(thread, THREAD_ENDED);
}

void gap_pause_ticks(struct thread *thread)
{
    stop_ticks(thread, NO_TIMER);
}

void gap_on_signal(struct thread *thread, enum signal_cause cause, const ucontext_t *context)
{
    (void)cause, (void)context;
    if (open_closer && ruby_api.ruby_native_thread_p()) {
        gap_trigger_closer();
    } else if (!open_closer && *timer_of(thread) >= FIRST_TIMER) {
        gap_pause_ticks(thread);
        gap_start_ticks(thread); /* another thread may just have opened a gap */
    }
}

void gap_open(struct thread *thread, const struct ruby_job *closer)
{
    objects_before = collector_objects_made();
    epoch = thread->epoch;
    watch_faults();
    open_closer = closer;
    for (struct thread *other = threads_first(); other; other = other->next) {
        if (other->epoch == epoch)
            gap_start_ticks(other);
    }
    gap_trigger_closer();
}

static void count_objects(struct thread *thread, int64_t count)
{
    struct tally_key key = { .meter = METER_OBJECTS,
                             .thread = thread->writer.thread,
                             .stack = sites_named(thread, 0, "[stack nearly full]"),
                             .labels = labels_of(thread, thread) };
    struct spool_tally *tally =
        key.stack ? tree_tally(thread->writer.spool, key, OBJECTS_VALUE_COUNT) : NULL;
    if (tally)
        tally_add_unshared(&tally->values[OBJECTS_MADE], count);
    else
        spool_count(thread->writer.spool, COUNTER_LOST_SAMPLES, 1);
    writer_note(&thread->writer, count > NOTABLE_OBJECTS,
                "Ruby cannot report objects while a machine stack overflows, so those under "
                "[stack nearly full] have no class or line, and do not count as retained");
}

bool gap_close(void)
{
    if (!atomic_exchange(&open_closer, NULL))
        return false;
    stop_watching_faults();
    int64_t count = (int64_t)(collector_objects_made() - objects_before);
    struct thread *thread = thread_enter();
    if (thread) {
        if (count > 0 && thread->epoch == epoch && session_is_measuring())
            count_objects(thread, count);
        thread_leave(thread);
    }
    return true;
}
