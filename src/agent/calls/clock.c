#include "agent/calls/clock.h"

#include <string.h>

#include "agent/runtime/lines.h"
#include "agent/runtime/real_libc.h"

enum { CALIBRATION_NS = 300000, READINGS = 8 };

struct call_clock_source call_clock_source;

static bool names_counter(const char *line, void *is_counter)
{
    *(bool *)is_counter = strcmp(line, "tsc") == 0 || strcmp(line, "arch_sys_counter") == 0;
    return false;
}

/* The kernel keeps time by the counter only if that runs evenly, and alike on all processors. */
static bool counter_keeps_time(void)
{
    bool is_counter = false;
    char line[32];
    lines_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", line,
               sizeof line, names_counter, &is_counter);
    return is_counter;
}

struct moment {
    int64_t ticks;
    int64_t ns;
};

/* The quickest of several readings, since any one may be interrupted. */
static struct moment read_both(void)
{
    struct moment best = { 0 };
    int64_t shortest = INT64_MAX;
    for (int i = 0; i < READINGS; i++) {
        int64_t before = call_clock_read_counter();
        int64_t ns = clock_now_ns();
        int64_t took = call_clock_read_counter() - before;
        if (took < shortest) {
            shortest = took;
            best = (struct moment){ .ticks = before + took / 2, .ns = ns };
        }
    }
    return best;
}

static double calibrate(void)
{
    static double ns_per_tick;
    if (ns_per_tick == 0) {
        struct moment start = read_both();
        while (clock_now_ns() - start.ns < CALIBRATION_NS)
            continue;
        struct moment end = read_both();
        ns_per_tick = (double)(end.ns - start.ns) / (double)GREATER(end.ticks - start.ticks, 1);
    }
    return ns_per_tick;
}

void call_clock_choose(enum call_clock clock)
{
    struct call_clock_source source = { .id = CLOCK_MONOTONIC, .ns_per_tick = 1 };
    if (clock == CALL_CLOCK_PROCESS || clock == CALL_CLOCK_THREAD)
        source.id =
            clock == CALL_CLOCK_PROCESS ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID;
    else
        source.is_counter =
            !real_libc_avoids_vdso() && (clock == CALL_CLOCK_CYCLES || counter_keeps_time());
    if (source.is_counter)
        source.ns_per_tick = calibrate();
    call_clock_source = source;
}

static struct moment last_of_counter;

void call_clock_give_up_counter(void)
{
    if (!call_clock_source.is_counter)
        return;
    last_of_counter = read_both();
    call_clock_source.stands_in_for_counter = true;
    atomic_thread_fence(memory_order_release);
    call_clock_source.is_counter = false;
}

int64_t call_clock_read_stand_in(void)
{
    return last_of_counter.ticks +
           (int64_t)((double)(clock_now_ns() - last_of_counter.ns) / call_clock_source.ns_per_tick);
}
