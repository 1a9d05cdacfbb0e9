/* Wall time. Running time comes from the CPU samples. For the rest, `chiri record` or else a thread
 * of ours looks at the threads once a period, through /proc: a signal would interrupt their waits.
 */
#include "agent/wall/handover.h"
#include "agent/wall/probe.h"
#include "agent/wall/samples.h"
#include "agent/wall/unjoined.h"
#include "agent/wall/watcher.h"

struct wall_state {
    struct watch *watch;
    struct sampled_clocks sampled;
};

static struct wall_state *state_of(struct thread *thread)
{
    return THREAD_STATE(thread, FEATURE_WALL, struct wall_state);
}

static void thread_start(struct thread *thread)
{
    bool is_first = thread->writer.thread == 1;
    bool is_handed_over = is_first ? handover_begin() : handover_slot() != NULL;
    struct watch *watch = state_of(thread)->watch = watches_claim(thread->tid);
    if (watch) {
        probe_open(watch, thread, !is_handed_over && (is_first || !session_is_from_start()));
        watches_release(watch);
    } else {
        spool_count(session->spool, COUNTER_LOST_THREADS, 1);
    }
    struct watch *earlier = watch ? unjoined_hold_earlier(watch) : NULL;
    if (earlier) {
        if (earlier->subject)
            ledger_settle(&earlier->ledger, watcher_is_missing());
        unjoined_free(earlier);
    }
    if (is_first && !is_handed_over)
        watcher_begin(thread);
}

static void thread_end(struct thread *thread)
{
    struct watch *watch = state_of(thread)->watch;
    if (!watch || !watches_hold(watch))
        return;
    if (!handover_slot())
        ledger_settle(&watch->ledger, watcher_is_missing());
    watches_free(watch);
}

static void on_signal(struct thread *thread, enum signal_cause cause, const ucontext_t *context)
{
    watcher_start_if_needed(thread);
    struct watch_slot *slot = handover_slot();
    struct watch *watch = state_of(thread)->watch;
    if (cause == SIGNAL_TO_JOIN || !context)
        return;
    samples_note_holding(thread, slot ? &slot->contended : &probe_contended, context);
    if (slot || !watch || !watches_try_to_hold(watch))
        return;
    samples_note_readiness(&watch->ledger, &state_of(thread)->sampled);
    watches_release(watch);
}

static void before_snapshot(void)
{
    struct thread *thread = thread_enter();
    if (thread) {
        watcher_settle_all();
        thread_leave(thread);
    }
}

static void at_exit(struct thread *thread)
{
    (void)thread;
    watcher_settle_all();
}

static void stop(struct thread *thread)
{
    (void)thread;
    watcher_end();
    handover_give_up();
    handover_take_back();
}

static bool start(const struct recording_settings *settings, bool is_forked)
{
    (void)is_forked;
    watches_free_all();
    handover_forget();
    return settings->meters & METER_BIT(METER_WALL);
}

static const struct feature wall_feature = {
    .id = FEATURE_WALL,
    .forget_other_threads = watcher_forget_in_child,
    .start = start,
    .before_snapshot = before_snapshot,
    .stop = stop,
    .at_exit = at_exit,
    .move = watcher_move,
    .thread_start = thread_start,
    .thread_end = thread_end,
    .on_signal = on_signal,
    .suspend_own_threads = watcher_suspend,
    .resume_own_threads = watcher_resume,
    .add_own_cpu_time = watcher_add_cpu_time,
};
REGISTRY_ADD(chiri_features, wall_feature);
