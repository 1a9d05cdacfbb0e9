/* -m calls: gives each thread its shadow stack for the length of a session. */
#include "agent/calls/calibration.h"
#include "agent/calls/shadow.h"
#include "agent/runtime/modules.h"

/* The forking thread's, on its way to the child's session. */
static struct shadow *inherited;

/* The child of a fork is still inside its parent's native calls, which are not its own to count. An
 * interpreter's hooks read the stack afresh. */
static void take_over(struct thread *thread, struct shadow *shadow)
{
    struct call *top = shadow_is_interpreters ? shadow->calls : shadow->top;
    shadow_reset(shadow);
    memset(shadow->words, 0, sizeof shadow->words);
    while (shadow->top < top) {
        frame_word word = modules_frame(thread, shadow->top[1].identity);
        shadow_push(thread, shadow,
                    shadow_find_path(thread, shadow, word, labels_of(thread, thread)), 0);
    }
    *shadow_slot(thread) = shadow;
}

static void thread_start(struct thread *thread)
{
    if (thread->writer.thread == 1)
        calibration_write(thread);
    if (inherited && thread == current_thread)
        take_over(thread, inherited);
    inherited = NULL;
}

static void charge_last_stretch(struct thread *thread)
{
    struct shadow *shadow = *shadow_slot(thread);
    if (shadow && (thread == current_thread || call_clock_source.id == CLOCK_MONOTONIC))
        shadow_advance(shadow);
}

static void thread_end(struct thread *thread)
{
    struct shadow *shadow = *shadow_slot(thread);
    if (!shadow)
        return;
    charge_last_stretch(thread);
    *shadow_slot(thread) = NULL;
    shadow_destroy(shadow);
}

/* The slow path notices which clock there is. */
static void give_up_time_stamps(struct thread *thread)
{
    call_clock_give_up_counter();
    struct shadow *shadow = *THREAD_STATE(thread, FEATURE_CALLS, struct shadow *);
    if (shadow)
        shadow_advance_slowly(shadow);
}

static bool start(const struct recording_settings *settings, bool is_forked)
{
    shadow_is_wanted = settings->meters & METER_BIT(METER_CALLS);
    if (!shadow_is_wanted)
        return false;
    inherited = is_forked && current_thread ? *shadow_slot(current_thread) : NULL;
    if (!is_forked) {
        shadow_is_interpreters = false;
        call_clock_choose(settings->call_clock);
        calibration_forget();
    }
    shadow_start_process_clock();
    return true;
}

static const struct feature calls_feature = {
    .id = FEATURE_CALLS,
    .start = start,
    .at_exit = charge_last_stretch,
    .thread_start = thread_start,
    .thread_end = thread_end,
    .give_up_time_stamps = give_up_time_stamps,
};
REGISTRY_ADD(chiri_features, calls_feature);
