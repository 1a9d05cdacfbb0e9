/* Keeps the rhythm of the default sampling rate: of each millisecond of CPU time, first_half takes
 * one half and second_half the other. */
#include "gauntlet.h"

enum { ROUNDS = 800, HALF_US = 500 };

PROFILED void first_half(int64_t until_us)
{
    burn_us(until_us - thread_cpu_us());
}

PROFILED void second_half(int64_t until_us)
{
    burn_us(until_us - thread_cpu_us());
}

int main(void)
{
    int64_t until_us = thread_cpu_us();
    for (int round = 0; round < ROUNDS; round++) {
        first_half(until_us += HALF_US);
        second_half(until_us += HALF_US);
    }
    return report_ok();
}
