#include "agent/wall/watcher.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/prctl.h>

#include "agent/runtime/gate.h"
#include "agent/runtime/memos.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/timer.h"
#include "agent/wall/handover.h"
#include "agent/wall/privileges.h"
#include "agent/wall/probe.h"
#include "agent/wall/task_files.h"
#include "agent/wall/unjoined.h"
#include "agent/wall/unseen_thread.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

enum {
    /* Between searches for new threads, and comparisons of privileges. */
    CHECK_NS = 25 * NS_PER_MS,
    /* Only a thread that runs can change either, so an idle process soon needs fewer. */
    CHECKS_AFTER_RUNNING = 3,
    IDLE_CHECK_NS = NS_PER_SECOND,
};

enum presence {
    WATCHER_PRESENT,     /* or suspended */
    WATCHER_REPLACEABLE, /* it has ended by itself */
    WATCHER_LOST,
};

static struct unseen_thread own_thread;
static struct thread *own_state;
static _Atomic uint32_t is_dismissed;
static _Atomic(enum presence) presence;
static _Atomic pid_t running_tid;
static _Atomic int64_t ended_cpu_ns;

/* These are for the thread that holds is_changing. */
static atomic_flag is_changing;
static _Atomic uint32_t suspension_count;
static uint32_t creator_tid;

/* Returns whether any thread has run. */
static bool look_at_all(int64_t now_ns)
{
    bool has_run = false;
    for (struct watch *watch = watches_first(); watch; watch = watch->next) {
        if (atomic_load_explicit(&watch->due_ns, memory_order_relaxed) > now_ns ||
            !watches_try_to_hold(watch))
            continue;
        if (!watch->is_unjoined || unjoined_prepare_look(watch)) {
            int64_t cpu_ns = watch->ledger.clocks.cpu_ns;
            bool is_alive = probe_look(watch);
            has_run |= !is_alive || watch->ledger.clocks.cpu_ns != cpu_ns;
            if (!is_alive && watch->is_unjoined) {
                unjoined_free(watch);
                continue;
            }
            watch->due_ns = now_ns + ledger_back_off_ns(&watch->ledger, watches_count());
        }
        watches_release(watch);
    }
    return has_run;
}

/* While no thread runs, no lock changes hands, and nobody need ask the interpreters. A crowd is
 * cheaper to look at in turns. */
static bool pass_over_all(int64_t now_ns)
{
    enum { MOST_THREADS = 64 };
    bool is_still = watches_count() <= MOST_THREADS;
    for (struct watch *watch = watches_first(); watch && is_still; watch = watch->next) {
        bool is_held = watches_try_to_hold(watch);
        is_still = is_held ? probe_lies_still(watch) : !watch->tid;
        if (is_held)
            watches_release(watch);
    }
    for (struct watch *watch = watches_first(); watch && is_still; watch = watch->next) {
        if (!watches_try_to_hold(watch))
            continue;
        if (watch->subject && watch->ledger.is_blocked)
            ledger_note_still(&watch->ledger, now_ns);
        watches_release(watch);
    }
    return is_still;
}

static void give_up(struct spool_writer *writer, const char *warning)
{
    if (atomic_exchange(&presence, WATCHER_LOST) != WATCHER_LOST)
        writer_note(writer, true, warning);
}

/* The last of the program's threads may leave without ending the process. And under a filter that
 * the agent has not read, starting a thread may be fatal. */
static bool may_go_on(struct privileges_check *check)
{
    enum privileges_verdict verdict = privileges_compare(check);
    if (verdict == PRIVILEGES_SAME || (verdict == PRIVILEGES_UNKNOWN && watches_count() > 0))
        return true;
    if (verdict == PRIVILEGES_NEW_FILTER)
        give_up(&own_state->writer,
                "a process installed a seccomp filter that chiri could not read, so its later "
                "waits have no stacks; run it under chiri record, or give the filter "
                "SECCOMP_FILTER_FLAG_TSYNC");
    else
        presence = WATCHER_REPLACEABLE;
    return false;
}

static void keep_watch(void)
{
    static uint64_t round;
    current_thread = own_state;
    struct kept_task_files files;
    task_files_keep(&files);
    running_tid = (pid_t)SYSTEM_CALL(SYS_gettid);
    SYSTEM_CALL(SYS_prctl, PR_SET_TIMERSLACK, 1);
    int64_t period_ns = session->settings.period_ns;
    struct privileges_check check = { .model = creator_tid };
    int64_t checked_ns = clock_now_ns();
    bool has_run = true;
    int checks_left = CHECKS_AFTER_RUNNING;
    uint32_t generation = session->recording->spool_generation;
    while (!is_dismissed && !session->recording->is_stopped) {
        int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        int64_t now_ns = clock_now_ns();
        bool goes_on = true;
        session_hold_spool();
        /* A look may have come before the run that changed its wait, so one more round follows. */
        has_run = (has_run || !pass_over_all(now_ns)) && look_at_all(now_ns);
        if (has_run || watches_count() == 0)
            checks_left = CHECKS_AFTER_RUNNING;
        /* A window is about to be cut. */
        if (generation != session->recording->spool_generation) {
            generation = session->recording->spool_generation;
            watcher_settle_all();
        }
        if (now_ns - checked_ns >= (checks_left ? CHECK_NS : IDLE_CHECK_NS)) {
            checks_left -= checks_left > 0;
            checked_ns = now_ns;
            unjoined_search();
            goes_on = may_go_on(&check);
        }
        gate_leave(&session_spool_gate);
        if (!goes_on)
            break;
        int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        struct timespec pause = clock_timespec(ledger_pause_ns(period_ns, ++round, cost_ns));
        SYSTEM_CALL(SYS_futex, &is_dismissed, FUTEX_WAIT_PRIVATE, 0, &pause);
    }
    running_tid = 0;
    ended_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void stop_thread(void)
{
    is_dismissed = true;
    SYSTEM_CALL(SYS_futex, &is_dismissed, FUTEX_WAKE_PRIVATE, 1);
    unseen_thread_join(&own_thread);
}

static void start_thread(struct thread *creator)
{
    if (presence == WATCHER_REPLACEABLE) {
        watcher_settle_all();
        presence = WATCHER_PRESENT;
    }
    if (presence == WATCHER_LOST)
        return;
    int saved_errno = errno;
    creator_tid = creator->tid;
    is_dismissed = false;
    if (!own_state || !unseen_thread_start(&own_thread, keep_watch))
        give_up(&creator->writer,
                "a process could not start the thread that watches for waits, so they have no "
                "stacks; raise ulimit -u, or have its seccomp filter allow clone");
    errno = saved_errno;
}

/* Returns the mask for unlock(). */
static uint64_t lock(void)
{
    uint64_t mask = signals_block_all();
    while (atomic_flag_test_and_set(&is_changing))
        gate_nap();
    return mask;
}

static void unlock(uint64_t mask)
{
    atomic_flag_clear(&is_changing);
    signals_restore(mask);
}

void watcher_begin(struct thread *thread)
{
    uint64_t mask = lock();
    own_state =
        own_state ? own_state : system_map_zeroes(sizeof *own_state + sizeof(struct thread_memos));
    if (own_state) {
        writer_open(&own_state->writer, session->spool, &session->settings);
        own_state->epoch = thread->epoch;
        own_state->is_busy = true;
        own_state->memo.count = own_state->last_stack = 0;
        memset(own_state->feature_states, 0, sizeof own_state->feature_states);
    }
    unjoined_begin(!session->spool->is_from_start);
    presence = WATCHER_PRESENT;
    suspension_count = 0;
    start_thread(thread);
    unlock(mask);
}

void watcher_end(void)
{
    stop_thread();
    watcher_settle_all();
    for (struct watch *watch = watches_first(); watch; watch = watch->next)
        switches_close(&watch->ledger.switches);
    ended_cpu_ns = 0;
    presence = WATCHER_LOST;
}

void watcher_forget_in_child(void)
{
    unseen_thread_forget(&own_thread);
    for (struct watch *watch = watches_first(); watch; watch = watch->next)
        switches_forget(&watch->ledger.switches);
    atomic_flag_clear(&is_changing);
    handover_forget();
    suspension_count = 0;
    running_tid = 0;
    ended_cpu_ns = 0;
    presence = WATCHER_LOST;
}

void watcher_suspend(struct thread *thread)
{
    (void)thread;
    uint64_t mask = lock();
    suspension_count++;
    stop_thread();
    unlock(mask);
}

void watcher_resume(struct thread *thread)
{
    uint64_t mask = lock();
    /* The suspension may have been in an earlier session. */
    suspension_count -= suspension_count > 0;
    if (suspension_count == 0 && !handover_slot()) {
        stop_thread();
        start_thread(thread);
    }
    unlock(mask);
}

/* The recorder has accounted for the time until now. */
static void take_over(struct thread *thread)
{
    for (struct watch *watch = watches_first(); watch; watch = watch->next) {
        if (!watches_hold(watch))
            continue;
        if (watch->subject)
            probe_open(watch, watch->subject, true);
        watches_release(watch);
    }
    watcher_begin(thread);
}

void watcher_start_if_needed(struct thread *thread)
{
    if (suspension_count == 0 && handover_take_back())
        take_over(thread);
    if (LIKELY(presence != WATCHER_REPLACEABLE))
        return;
    uint64_t mask = lock();
    if (presence == WATCHER_REPLACEABLE && suspension_count == 0) {
        stop_thread();
        start_thread(thread);
    }
    unlock(mask);
}

bool watcher_is_missing(void)
{
    return presence != WATCHER_PRESENT;
}

void watcher_settle_all(void)
{
    if (handover_slot())
        return;
    for (struct watch *watch = watches_first(); watch; watch = watch->next) {
        if (!watches_hold(watch))
            continue;
        if (watch->subject)
            ledger_settle(&watch->ledger, watcher_is_missing());
        watches_release(watch);
    }
}

void watcher_move(struct spool_move *move)
{
    if (own_state && own_state->writer.spool == move->from)
        thread_move(own_state, move);
    for (struct watch *watch = watches_first(); watch; watch = watch->next) {
        if (watch->tid && watch->subject)
            probe_move(watch, move);
    }
}

void watcher_add_cpu_time(int64_t *ns)
{
    pid_t tid = running_tid;
    *ns += ended_cpu_ns + (tid ? clock_read_ns(timer_thread_clock(tid, CPU_CLOCK_EXACT)) : 0);
}
