/* A loop whose rounds last as many nanoseconds as the first argument says, for as many milliseconds
 * as the second. Three quarters of each round are in long_part. It keeps time by the wall clock, as
 * a poller or a game does, so a delay does not shift the later rounds. */
#include "gauntlet.h"

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

ALWAYS_INLINE void spin_until(int64_t end_ns)
{
    while (now_ns() < end_ns)
        continue;
}

PROFILED static void long_part(int64_t end_ns)
{
    spin_until(end_ns);
}

PROFILED static void short_part(int64_t end_ns)
{
    spin_until(end_ns);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3, "two arguments");
    int64_t round_ns = strtoll(argv[1], NULL, 10);
    int64_t start_ns = now_ns();
    int64_t end_ns = start_ns + strtoll(argv[2], NULL, 10) * 1000000;
    puts("ready");
    fflush(stdout);
    for (; start_ns < end_ns; start_ns += round_ns) {
        long_part(start_ns + round_ns / 4 * 3);
        short_part(start_ns + round_ns);
    }
    return 0;
}
