#include "agent/calls/pace.h"

#include "agent/calls/clock.h"

enum { READINGS = 3, EVENTS = 32, STORE_ROUNDS = 4, ARITHMETIC_ROUNDS = 6, WIDTH = 8 };

/* Clock reads, stores and arithmetic each slow down by a factor of their own, and an event has all
 * three. */
static inline void imitate_event(volatile uint64_t *cells)
{
    cells[0] = (uint64_t)call_clock_read();
    for (int round = 0; round < STORE_ROUNDS; round++) {
#pragma GCC unroll 8
        for (int i = 0; i < WIDTH; i++)
            cells[i] += 1;
    }
    uint64_t words[4] = { 0 };
    for (int round = 0; round < ARITHMETIC_ROUNDS; round++) {
#pragma GCC unroll 8
        for (int i = 0; i < WIDTH; i++) {
            words[0]++;
            words[1]++;
            words[2]++;
            words[3]++;
            __asm__ volatile("" : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3]));
        }
    }
}

/* The quickest of several readings, since any one may be interrupted. */
int64_t pace_measure(void)
{
    volatile uint64_t cells[WIDTH] = { 0 };
    int64_t least_ticks = INT64_MAX;
    for (int reading = 0; reading < READINGS; reading++) {
        int64_t start_ticks = call_clock_read();
        for (int event = 0; event < EVENTS; event++)
            imitate_event(cells);
        int64_t ticks = call_clock_read() - start_ticks;
        least_ticks = LESSER(least_ticks, ticks);
    }
    return GREATER(least_ticks, 1);
}
