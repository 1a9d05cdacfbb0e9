/* Works in the kernel and sleeps through seven ticks in eight, until the kernel's own count shows
 * that the ticks have missed 300 ms, and a third of its time. */
#include <fcntl.h>

#include "gauntlet.h"

enum {
    MISSED_US = 300000,
    MOST_CPU_US = 20000000,
    TICKS_PER_ROUND = 8,
    NS_PER_SECOND = 1000000000
};

/* The calling thread's CPU time, as the ticks have seen it. */
static const clockid_t tick_clock = -4;

static int64_t read_ns(int (*reader)(clockid_t, struct timespec *), clockid_t clock)
{
    struct timespec time;
    reader(clock, &time);
    return (int64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static void read_zeroes(int source)
{
    static char zeroes[256 * 1024];
    CHECK(read(source, zeroes, sizeof zeroes) > 0, "read");
}

static int has_missed_enough(void)
{
    int64_t cpu_us = thread_cpu_us();
    int64_t missed_us = cpu_us - read_ns(clock_gettime, tick_clock) / 1000;
    CHECK(cpu_us < MOST_CPU_US, "the ticks could not be dodged");
    return missed_us > MISSED_US && missed_us > cpu_us / 3;
}

int main(void)
{
    int source = open("/dev/zero", O_RDONLY);
    int64_t tick_ns = read_ns(clock_getres, CLOCK_MONOTONIC_COARSE);
    int64_t start_ns = read_ns(clock_gettime, CLOCK_MONOTONIC);
    while (!has_missed_enough()) {
        int64_t seen_ns = read_ns(clock_gettime, tick_clock);
        for (int tick = 1; tick < TICKS_PER_ROUND; tick++) {
            while (start_ns < read_ns(clock_gettime, CLOCK_MONOTONIC))
                start_ns += tick_ns;
            struct timespec wake = { start_ns / NS_PER_SECOND, start_ns % NS_PER_SECOND };
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
            while (read_ns(clock_gettime, CLOCK_MONOTONIC) < start_ns + tick_ns * 2 / 3)
                read_zeroes(source);
        }
        /* Where the ticks fall is found by trying. */
        if (read_ns(clock_gettime, tick_clock) - seen_ns > tick_ns)
            start_ns += tick_ns / 5;
        seen_ns = read_ns(clock_gettime, tick_clock);
        while (read_ns(clock_gettime, tick_clock) == seen_ns)
            read_zeroes(source);
    }
    return report_ok();
}
