/* Threads that wait for each other, as the argument says.
 *
 *   running, sleeping  hold_long and hold_short take turns to keep a waiter from a mutex
 *   brief              the same for a fraction of a millisecond, with other work between
 *   parked             a pool waits on a condition and main joins a thread: nobody contends
 *   deadlock           two threads each wait for the other's mutex, and a third queues behind them
 *
 * The first three print the milliseconds for which each function kept the waiter waiting. */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "gauntlet.h"

enum { POOL_THREADS = 8 };

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t is_held;
static sem_t has_passed;
static bool sleeps;
static double unit_ms = 10;

static _Thread_local struct timespec reading;

#define CLOCK_MS(clock) \
    (clock_gettime(clock, &reading), (double)reading.tv_sec * 1e3 + (double)reading.tv_nsec / 1e6)

/* A macro, so that the function that holds the mutex is the innermost one. */
#define SPEND(ms)                                                  \
    double start_ms = CLOCK_MS(CLOCK_MONOTONIC);                   \
    if (sleeps)                                                    \
        usleep((unsigned)((ms)*1000));                             \
    for (double end_ms = CLOCK_MS(CLOCK_THREAD_CPUTIME_ID) + (ms); \
         !sleeps && CLOCK_MS(CLOCK_THREAD_CPUTIME_ID) < end_ms;) { \
        for (volatile int i = 0; i < 20000; i++)                   \
            continue;                                              \
    }                                                              \
    return CLOCK_MS(CLOCK_MONOTONIC) - start_ms

PROFILED static double hold_long(void)
{
    SPEND(3 * unit_ms);
}

PROFILED static double hold_short(void)
{
    SPEND(unit_ms);
}

/* Uneven, or on a machine of the right speed a round would last just one period of sampling. */
PROFILED static double work_outside(int round)
{
    SPEND((1 + round * round % 23 / 11.0) * unit_ms);
}

PROFILED static void *wait_for_turn(void *unused)
{
    while (sem_wait(&is_held) == 0) {
        pthread_mutex_lock(&first); /* the waiter's line */
        pthread_mutex_unlock(&first);
        sem_post(&has_passed);
    }
    return unused;
}

PROFILED static double take_turn(double (*hold)(void))
{
    pthread_mutex_lock(&first);
    sem_post(&is_held);
    /* Until the waiter has marked the mutex as contended. */
    while (atomic_load((_Atomic int *)&first) == 1)
        sched_yield();
    double ms = hold();
    pthread_mutex_unlock(&first);
    sem_wait(&has_passed);
    return ms;
}

static void take_turns(int rounds, bool works_outside)
{
    double long_ms = 0;
    double short_ms = 0;
    start_thread(wait_for_turn, NULL);
    for (int round = 0; round < rounds; round++) {
        long_ms += take_turn(hold_long);
        short_ms += take_turn(hold_short);
        if (works_outside)
            work_outside(round);
    }
    printf("{\"hold_long\": %f, \"hold_short\": %f}\n", long_ms, short_ms);
}

PROFILED static void *wait_for_work(void *unused)
{
    static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&second);
    for (;;)
        pthread_cond_wait(&has_work, &second);
    return unused;
}

PROFILED static void *nap(void *unused)
{
    usleep(200000);
    return unused;
}

PROFILED static void *lock_forwards(void *unused)
{
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&second);
    return unused;
}

PROFILED static void *lock_backwards(void *unused)
{
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&first);
    return unused;
}

PROFILED static void queue_behind(void)
{
    pthread_barrier_wait(&barrier);
    puts("ready");
    fflush(stdout);
    pthread_mutex_lock(&first);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2, "one argument");
    sem_init(&is_held, 0, 0);
    sem_init(&has_passed, 0, 0);
    if (strcmp(argv[1], "parked") == 0) {
        for (int i = 0; i < POOL_THREADS; i++)
            start_thread(wait_for_work, NULL);
        pthread_join(start_thread(nap, NULL), NULL);
    } else if (strcmp(argv[1], "deadlock") == 0) {
        pthread_barrier_init(&barrier, NULL, 3);
        start_thread(lock_forwards, NULL);
        start_thread(lock_backwards, NULL);
        queue_behind();
    } else if (strcmp(argv[1], "brief") == 0) {
        unit_ms = 0.15;
        take_turns(1000, true);
    } else {
        sleeps = strcmp(argv[1], "sleeping") == 0;
        take_turns(12, false);
    }
    return 0;
}
