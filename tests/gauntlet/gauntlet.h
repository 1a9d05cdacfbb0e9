/* Shared by the native gauntlet programs: checks, and CPU work of a known size. */
#ifndef GAUNTLET_H
#define GAUNTLET_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Marks a function that must appear in profiles under its own name. */
#ifdef __clang__
#define PROFILED __attribute__((noinline))
#else
#define PROFILED __attribute__((noipa))
#endif
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define CHECK(condition, ...)                           \
    do {                                                \
        if (!(condition)) {                             \
            printf("FAIL %s:%d: ", __FILE__, __LINE__); \
            printf(__VA_ARGS__);                        \
            putchar('\n');                              \
            fflush(stdout);                             \
            _exit(1);                                   \
        }                                               \
    } while (0)

ALWAYS_INLINE int64_t thread_cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Uses this much of the thread's CPU time, however fast or busy the CPU is. Inlined, so the time is
 * the caller's own. Reading the clock can end the thread's turn, and on a busy machine frequent
 * readings keep all turns between the kernel's ticks. So they grow rarer while the end is far. */
ALWAYS_INLINE void burn_us(int64_t microseconds)
{
    enum { FEWEST_STEPS = 10000, FAR_STRETCHES = 6, LONGEST_STRETCH_US = 4000 };
    int64_t now = thread_cpu_us();
    int64_t deadline = now + microseconds;
    int steps = FEWEST_STEPS;
    uint64_t state = 1;
    do {
        for (int i = 0; i < steps; i++) {
            state = state * 6364136223846793005u + 1;
            __asm__ volatile("" : "+r"(state));
        }
        int64_t before = now;
        now = thread_cpu_us();
        if (deadline - now < FAR_STRETCHES * (now - before))
            steps = steps > FEWEST_STEPS ? steps / 2 : steps;
        else if (now - before < LONGEST_STRETCH_US)
            steps *= 2;
    } while (now < deadline);
}

ALWAYS_INLINE void burn_ms(int64_t milliseconds)
{
    burn_us(milliseconds * 1000);
}

static inline double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Stops the compiler from removing an allocation or a buffer. */
ALWAYS_INLINE void *keep(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, body, argument);
    CHECK(error == 0, "pthread_create: %s", strerror(error));
    return thread;
}

static inline int wait_for(pid_t child)
{
    int status;
    CHECK(child > 0, "no child: %s", strerror(errno));
    CHECK(waitpid(child, &status, 0) == child, "waitpid: %s", strerror(errno));
    return status;
}

static inline int report_ok(void)
{
    puts("ok");
    return fflush(stdout) != 0;
}

#endif
