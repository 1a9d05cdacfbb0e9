#include "agent/calls/calibration.h"

#include "agent/calls/shadow.h"

enum { ROUNDS = 9 };

_Atomic bool calibration_is_done;
static double ticks_per_event;

void calibration_forget(void)
{
    calibration_is_done = false;
    ticks_per_event = 0;
}

void calibration_write(struct thread *thread)
{
    struct call_clock_record record = { call_clock_source.ns_per_tick, ticks_per_event };
    writer_add(&thread->writer, RECORD_CALL_CLOCK, &record, sizeof record, NULL, 0);
}

int64_t calibration_time(void (*work)(void))
{
    int64_t least_ticks = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ticks = call_clock_read();
        work();
        int64_t ticks = call_clock_read() - start_ticks;
        least_ticks = LESSER(least_ticks, ticks);
    }
    return least_ticks;
}

static void set_calibrating(bool is_calibrating, int64_t added_ticks)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    struct shadow *shadow = shadow_of(thread);
    if (shadow) {
        int64_t events = atomic_exchange(&shadow->unused_values[CALL_STRETCHES], 0);
        shadow->is_calibrating = is_calibrating;
        shadow_reset(shadow);
        if (!is_calibrating && events > 0) {
            ticks_per_event = (double)GREATER(added_ticks, 0) * ROUNDS / (double)events;
            calibration_write(thread);
        }
    }
    thread_leave(thread);
}

void calibration_run(void (*work)(void), int64_t bare_ticks)
{
    calibration_is_done = true;
    set_calibrating(true, 0);
    set_calibrating(false, calibration_time(work) - bare_ticks);
}
