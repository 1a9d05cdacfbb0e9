/* A chain of integer divisions, each of which waits for the last: all of the time is theirs. */
#include "gauntlet.h"

static volatile uint64_t divisor = 1;

PROFILED uint64_t divide(uint64_t number, uint64_t by)
{
#pragma GCC unroll 1
    for (int i = 0; i < 100000; i++)
        number /= by;
    return number;
}

int main(void)
{
    uint64_t number = UINT64_MAX;
    for (int64_t deadline = thread_cpu_us() + 200000; thread_cpu_us() < deadline;)
        number = divide(number, divisor);
    return number != UINT64_MAX;
}
