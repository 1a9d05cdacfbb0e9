/* Spends 400 ms in the kernel, and sleeps through seven ticks in eight. */
#include <fcntl.h>

#include "gauntlet.h"

enum { CPU_US = 400000, TICKS_PER_ROUND = 8, NS_PER_SECOND = 1000000000 };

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

int main(void)
{
    int source = open("/dev/zero", O_RDONLY);
    int64_t tick_ns = read_ns(clock_getres, CLOCK_MONOTONIC_COARSE);
    while (thread_cpu_us() < CPU_US) {
        int64_t coarse_ns = read_ns(clock_gettime, CLOCK_MONOTONIC_COARSE);
        while (read_ns(clock_gettime, CLOCK_MONOTONIC_COARSE) == coarse_ns)
            read_zeroes(source);
        int64_t start_ns = read_ns(clock_gettime, CLOCK_MONOTONIC);
        for (int tick = 1; tick < TICKS_PER_ROUND; tick++) {
            while (read_ns(clock_gettime, CLOCK_MONOTONIC) < start_ns + tick_ns * 2 / 3)
                read_zeroes(source);
            start_ns += tick_ns;
            struct timespec wake = { start_ns / NS_PER_SECOND, start_ns % NS_PER_SECOND };
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
        }
    }
    return report_ok();
}
