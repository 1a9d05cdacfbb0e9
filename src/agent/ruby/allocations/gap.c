#include "agent/ruby/allocations/gap.h"

#include <signal.h>

#include "agent/ruby/allocations/collector.h"
#include "agent/ruby/allocations/sites.h"
#include "agent/runtime/labels.h"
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

void gap_open(struct thread *thread, const struct ruby_job *closer)
{
    objects_before = collector_objects_made();
    epoch = thread->epoch;
    watch_faults();
    open_closer = closer;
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
