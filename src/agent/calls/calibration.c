#include "agent/calls/calibration.h"

#include "agent/calls/pace.h"
#include "agent/calls/shadow.h"

enum { ROUNDS = 9 };

_Atomic bool calibration_is_done;
static struct call_clock_record measured;

void calibration_forget(void)
{
    calibration_is_done = false;
    measured = (struct call_clock_record){ 0 };
}

void calibration_write(struct thread *thread)
{
    struct call_clock_record record = measured;
    record.ns_per_tick = call_clock_source.ns_per_tick;
    writer_add(&thread->writer, RECORD_CALL_CLOCK, &record, sizeof record, NULL, 0);
}

double calibration_time(void (*work)(void))
{
    double sorted[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        int64_t pace_ticks = pace_measure();
        int64_t start_ticks = call_clock_read();
        work();
        double paces = (double)(call_clock_read() - start_ticks) / (double)pace_ticks;
        int place = round;
        for (; place > 0 && sorted[place - 1] > paces; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = paces;
    }
    return sorted[ROUNDS / 2];
}

static void set_calibrating(bool is_calibrating, double traced_paces, double bare_paces)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    struct shadow *shadow = shadow_of(thread);
    if (shadow) {
        int64_t events = atomic_exchange(&shadow->unused_values[CALL_PACES], 0);
        shadow->is_calibrating = is_calibrating;
        shadow_reset(shadow);
        if (!is_calibrating && events > 0 && traced_paces > bare_paces) {
            measured.paces_per_event = (traced_paces - bare_paces) * ROUNDS / (double)events;
            measured.tracing_share = 1 - bare_paces / traced_paces;
            calibration_write(thread);
        }
    }
    thread_leave(thread);
}

void calibration_run(void (*work)(void), double bare_paces)
{
    calibration_is_done = true;
    set_calibrating(true, 0, 0);
    set_calibrating(false, calibration_time(work), bare_paces);
}
