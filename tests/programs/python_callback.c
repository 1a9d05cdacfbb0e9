/* A library for ctypes: c_outer calls back into Python, and c_inner works for 30 ms. */
#include <time.h>

void c_outer(void (*callback)(void));
void c_inner(void);

void c_outer(void (*callback)(void))
{
    callback();
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void c_inner(void)
{
    for (double end = cpu_seconds() + 0.03; cpu_seconds() < end;) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}
