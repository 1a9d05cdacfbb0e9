/* Measures what a sampler costs, even on a noisy machine: spins on the clock 40 frames deep and
 * adds up the interruptions. Prints the share of time lost, in percent, as the median of ten
 * stretches of 100 ms. Gaps over 500 us are another process's turn, and are left out. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    DEPTH = 40,
    STRETCHES = 10,
    STRETCH_NS = 100000000,
    SHORTEST_NS = 1000,
    LONGEST_NS = 500000
};

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noipa)) static long lost_ns(int depth)
{
    if (depth > 0)
        return lost_ns(depth - 1);

    long lost = 0;
    for (long start = now_ns(), before = start; before - start < STRETCH_NS;) {
        long now = now_ns();
        if (now - before > SHORTEST_NS && now - before < LONGEST_NS)
            lost += now - before;
        before = now;
    }
    return lost;
}

static int ascending(const void *left, const void *right)
{
    return (*(const long *)left > *(const long *)right) -
           (*(const long *)left < *(const long *)right);
}

int main(void)
{
    long lost[STRETCHES];
    for (int i = 0; i < STRETCHES; i++)
        lost[i] = lost_ns(DEPTH);
    qsort(lost, STRETCHES, sizeof *lost, ascending);
    long median = lost[STRETCHES / 2];
    printf("%.2f\n", 100.0 * median / STRETCH_NS);
    return 0;
}
