/* Wall time. Running time comes from the CPU samples. For the rest, a thread of ours looks at the
 * others once a period, through /proc: a signal would interrupt their waits. */
#include <linux/futex.h>
#include <sys/prctl.h>

#include "agent/runtime/memory.h"
#include "agent/runtime/timer.h"
#include "agent/wall/ledger.h"
#include "agent/wall/unseen_thread.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"

enum {
    /* Idle threads share one look in this time, which keeps any number of them cheap. */
    IDLE_LOOK_NS = 200000,
    /* But none goes unseen for more than this share of the time that it has been idle. */
    IDLE_SHARE = 8,
    ROUNDS_BETWEEN_USER_CHECKS = 256,
};

enum watch_state { WATCH_FREE, WATCH_OPEN, WATCH_HELD };

/* Never freed, so that the watcher's walk needs no lock. Holding one keeps its thread from ending.
 */
struct watch {
    struct watch *next;
    _Atomic uint32_t state;
    _Atomic int64_t due_ns;
    struct ledger ledger;
};

static _Atomic(struct watch *) watches;
static _Atomic int64_t open_count;
static struct unseen_thread watcher_thread;
static struct thread *watcher;
static _Atomic uint32_t is_dismissed;

static bool try_to_hold(struct watch *watch, uint32_t expected)
{
    return watch->state == expected &&
           atomic_compare_exchange_strong(&watch->state, &expected, WATCH_HELD);
}

/* False for one that is free. */
static bool hold(struct watch *watch)
{
    while (!try_to_hold(watch, WATCH_OPEN)) {
        if (watch->state == WATCH_FREE)
            return false;
        gate_nap();
    }
    return true;
}

static int64_t rest_ns(const struct ledger *ledger)
{
    int64_t share_ns = (ledger->looked_ns - ledger->blocked_since_ns) / IDLE_SHARE;
    int64_t budget_ns = open_count * IDLE_LOOK_NS - session->settings.period_ns;
    return ledger->is_blocked ? LESSER(share_ns, budget_ns) : 0;
}

static void look_at_all(void)
{
    int64_t now_ns = clock_now_ns();
    for (struct watch *watch = watches; watch; watch = watch->next) {
        if (atomic_load_explicit(&watch->due_ns, memory_order_relaxed) > now_ns ||
            !try_to_hold(watch, WATCH_OPEN))
            continue;
        ledger_look(&watch->ledger, watcher);
        watch->due_ns = now_ns + rest_ns(&watch->ledger);
        watch->state = WATCH_OPEN;
    }
}

static void keep_watch(void)
{
    current_thread = watcher;
    SYSTEM_CALL(SYS_prctl, PR_SET_TIMERSLACK, 1);
    int64_t period_ns = session->settings.period_ns;
    for (uint64_t round = 1; !is_dismissed && !session->recording->is_stopped; round++) {
        int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        session_hold_spool();
        look_at_all();
        gate_leave(&session_spool_gate);
        /* The last of the program's threads may leave without ending the process. */
        if (round % ROUNDS_BETWEEN_USER_CHECKS == 0 && open_count == 0)
            return;
        if (round % ROUNDS_BETWEEN_USER_CHECKS == 0)
            unseen_thread_follow_user();
        /* Uneven, so as not to fall into step with the program; and long after a long round. */
        int64_t pause_ns = period_ns / 2 + (int64_t)(hash_word(round) % (uint64_t)period_ns);
        int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        struct timespec pause = clock_timespec(GREATER(pause_ns, 4 * cost_ns));
        SYSTEM_CALL(SYS_futex, &is_dismissed, FUTEX_WAIT_PRIVATE, 0, &pause);
    }
}

static void start_watcher(struct thread *first)
{
    watcher = watcher ? watcher : system_map_zeroes(sizeof *watcher);
    is_dismissed = false;
    if (watcher) {
        writer_open(&watcher->writer, session->spool, &session->settings);
        watcher->epoch = first->epoch;
        watcher->is_busy = true;
        watcher->memo.count = watcher->last_stack = 0;
        memset(watcher->feature_states, 0, sizeof watcher->feature_states);
    }
    if (!watcher || !unseen_thread_start(&watcher_thread, keep_watch))
        writer_note(&first->writer, true,
                    "a process could not start the thread that watches for waits, so they have no "
                    "stacks; raise ulimit -u");
}

static struct watch *claim_watch(void)
{
    for (struct watch *watch = watches; watch; watch = watch->next) {
        if (try_to_hold(watch, WATCH_FREE))
            return watch;
    }
    struct watch *watch = memory_take(sizeof *watch);
    if (!watch)
        return NULL;
    watch->state = WATCH_HELD;
    watch->next = watches;
    while (!atomic_compare_exchange_weak(&watches, &watch->next, watch))
        continue;
    return watch;
}

static struct watch **watch_of(struct thread *thread)
{
    return THREAD_STATE(thread, FEATURE_WALL, struct watch *);
}

static void thread_start(struct thread *thread)
{
    struct watch *watch = *watch_of(thread) = claim_watch();
    if (!watch) {
        spool_count(session->spool, COUNTER_LOST_THREADS, 1);
        return;
    }
    ledger_open(&watch->ledger, thread);
    watch->due_ns = 0;
    open_count++;
    watch->state = WATCH_OPEN;
    if (thread->writer.thread == 1)
        start_watcher(thread);
}

static void thread_end(struct thread *thread)
{
    struct watch *watch = *watch_of(thread);
    if (!watch || !hold(watch))
        return;
    ledger_settle(&watch->ledger);
    open_count--;
    watch->state = WATCH_FREE;
}

static void on_signal(struct thread *thread, enum signal_cause cause, const ucontext_t *context)
{
    struct watch *watch = *watch_of(thread);
    if (cause == SIGNAL_TO_JOIN || !context || !watch || !try_to_hold(watch, WATCH_OPEN))
        return;
    ledger_note_sample(&watch->ledger);
    watch->state = WATCH_OPEN;
}

static void at_exit(struct thread *thread)
{
    (void)thread;
    for (struct watch *watch = watches; watch; watch = watch->next) {
        if (hold(watch)) {
            ledger_settle(&watch->ledger);
            watch->state = WATCH_OPEN;
        }
    }
}

static void add_own_cpu_time(int64_t *ns)
{
    pid_t tid = watcher_thread.tid;
    *ns += tid ? clock_read_ns(timer_thread_clock(tid, CPU_CLOCK_EXACT)) : 0;
}

static void stop(struct thread *thread)
{
    (void)thread;
    is_dismissed = true;
    SYSTEM_CALL(SYS_futex, &is_dismissed, FUTEX_WAKE_PRIVATE, 1);
    unseen_thread_join(&watcher_thread);
}

static bool start(const struct recording_settings *settings, bool is_forked)
{
    if (is_forked)
        unseen_thread_forget(&watcher_thread);
    for (struct watch *watch = watches; watch; watch = watch->next)
        watch->state = WATCH_FREE;
    open_count = 0;
    return settings->meters & METER_BIT(METER_WALL);
}

static void move_watches(struct spool_move *move)
{
    if (watcher && watcher->writer.spool == move->from)
        thread_move(watcher, move);
    for (struct watch *watch = watches; watch; watch = watch->next) {
        if (watch->state != WATCH_FREE)
            ledger_move(&watch->ledger, move);
    }
}

static const struct feature wall_feature = {
    .id = FEATURE_WALL,
    .start = start,
    .stop = stop,
    .at_exit = at_exit,
    .move = move_watches,
    .thread_start = thread_start,
    .thread_end = thread_end,
    .on_signal = on_signal,
    .add_own_cpu_time = add_own_cpu_time,
};
REGISTRY_ADD(chiri_features, wall_feature);
