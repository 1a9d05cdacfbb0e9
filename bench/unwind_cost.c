/* Times walks of a 40-frame stack of distinct functions by chiri and by libunwind, with warm
 * processor caches and with cold ones. Prints the medians, in nanoseconds a frame, as JSON. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "unwind/own_process.h"

enum { ROOM = 128, ROUNDS = 101, WARM_REPEATS = 500, EVICTION_BYTES = 8 << 20, LINE_BYTES = 64 };

__attribute__((noinline)) static size_t walk_by_chiri(void)
{
    struct walked_frame frames[ROOM];
    struct walk walk = { frames, ROOM, ROOM };
    struct unwind_frame frame;
    unwind_frame_here(&frame);
    struct stack_window window = own_window(frame.sp);
    unwind_walk(&own_unwinder, &window, &frame, &walk);
    return walk.count;
}

__attribute__((noinline)) static size_t walk_by_libunwind(void)
{
    void *frames[ROOM];
    return (size_t)unw_backtrace(frames, ROOM);
}

static void evict_caches(void)
{
    static volatile char ballast[EVICTION_BYTES];
    for (size_t i = 0; i < sizeof ballast; i += LINE_BYTES)
        ballast[i]++;
    clock_now_ns();
}

static double time_per_frame(size_t (*walk)(void), size_t repeats)
{
    size_t frames = 0;
    int64_t start_ns = clock_now_ns();
    for (size_t i = 0; i < repeats; i++)
        frames += walk();
    return (double)(clock_now_ns() - start_ns) / (double)frames;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static double median(double *times)
{
    qsort(times, ROUNDS, sizeof *times, compare_times);
    return times[ROUNDS / 2];
}

__attribute__((noinline)) static void measure(void)
{
    size_t (*const walks[])(void) = { walk_by_chiri, walk_by_libunwind };
    double warm[COUNT_OF(walks)][ROUNDS];
    double cold[COUNT_OF(walks)][ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(walks); i++) {
            warm[i][round] = time_per_frame(walks[i], WARM_REPEATS);
            evict_caches();
            cold[i][round] = time_per_frame(walks[i], 1);
        }
    }
    printf("{\"frames\": [%zu, %zu], \"warm\": [%g, %g], \"cold\": [%g, %g]}\n", walk_by_chiri(),
           walk_by_libunwind(), median(warm[0]), median(warm[1]), median(cold[0]), median(cold[1]));
}

/* Frames of several sizes. */
#define LEVEL(name, callee)                                      \
    __attribute__((noinline)) static void name(void)             \
    {                                                            \
        volatile char locals[16 + __COUNTER__ % 5 * 32] = { 0 }; \
        callee();                                                \
        (void)locals[0];                                         \
    }
#define TWO_LEVELS(name, callee) LEVEL(name##a, callee) LEVEL(name, name##a)
#define EIGHT_LEVELS(name, callee) \
    TWO_LEVELS(name##b, callee)    \
    TWO_LEVELS(name##c, name##b) TWO_LEVELS(name##d, name##c) TWO_LEVELS(name, name##d)

EIGHT_LEVELS(first, measure)
EIGHT_LEVELS(second, first)
EIGHT_LEVELS(third, second)
EIGHT_LEVELS(fourth, third)
TWO_LEVELS(fifth, fourth)

int main(void)
{
    own_list_modules();
    fifth();
    return 0;
}
