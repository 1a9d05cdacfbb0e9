#include "agent/runtime/replacement.h"

#include "agent/runtime/lifecycle.h"
#include "agent/runtime/names.h"
#include "agent/runtime/signals.h"
#include "common/base/clock.h"

enum {
    /* A thread inside may have been suspended by a collector, which may be waiting for this one. */
    PATIENCE_NS = 20 * 1000 * 1000,
    RETRY_NS = 100 * 1000 * 1000,
};

static _Atomic int64_t next_attempt_ns;

static bool are_others_outside(const struct thread *self)
{
    for (const struct thread *thread = threads_first(); thread; thread = thread->next) {
        if (thread != self && thread->is_busy)
            return false;
    }
    return session_spool_gate.inside == 0;
}

static bool wait_until_alone(const struct thread *self)
{
    session_fence_all_threads();
    int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    while (!are_others_outside(self)) {
        if (clock_now_ns() > deadline_ns)
            return false;
        gate_nap();
    }
    atomic_thread_fence(memory_order_acquire);
    return true;
}

static bool prepare_features(struct spool_header *fresh)
{
    for (const struct feature **feature = active_features; *feature; feature++) {
        if ((*feature)->prepare_move && !(*feature)->prepare_move(fresh))
            return false;
    }
    return true;
}

static bool move_to(struct spool_header *fresh)
{
    struct spool_move move;
    if (!prepare_features(fresh) || !spool_move_begin(&move, session->spool, fresh))
        return false;
    for (struct thread *thread = threads_first(); thread; thread = thread->next) {
        if (thread->epoch == session->epoch) {
            thread_move(thread, &move);
            FEATURES_CALL(move_thread, thread, &move);
        }
    }
    move.has_recycled_names = names_recycle_frames();
    FEATURES_CALL(move, &move);
    spool_move_finish(&move);
    session_set_spool(fresh);
    spool_close(move.from);
    return true;
}

/* A request that fails for want of room is dropped, and the old spool goes on. */
static void replace(void)
{
    session->spool_generation = session->recording->spool_generation;
    struct spool_header *fresh =
        spool_create_next(session->recording, session_folder(), session->spool);
    if (fresh && !move_to(fresh)) {
        fresh->is_discarded = true;
        spool_close(fresh);
    }
}

static void close_and_replace(void *self)
{
    session_spool_gate.closers++;
    session->open_epoch = 0;
    if (wait_until_alone(self))
        replace();
    else
        next_attempt_ns = clock_now_ns() + RETRY_NS;
    session->open_epoch = session->epoch;
    gate_open(&session_spool_gate);
}

/* Open calls hold on to their spool, which has no log and so does not grow with time. */
void replacement_try(struct thread *thread, uint32_t own_meters)
{
    uint32_t others = session->settings.meters & ~own_meters;
    if ((others & (METER_BIT(METER_CALLS) | METER_BIT(METER_OBJECTS))) ||
        clock_now_ns() < next_attempt_ns || session_is_borrowed())
        return;
    uint64_t mask = signals_block_all();
    if (session_try_lock()) {
        uintptr_t depth = (uintptr_t)thread - (uintptr_t)__builtin_frame_address(0);
        if (depth < THREAD_WORK_STACK_BYTES)
            close_and_replace(thread);
        else
            thread_call_on_work_stack(thread, close_and_replace, thread);
        session_unlock();
    }
    signals_restore(mask);
}
