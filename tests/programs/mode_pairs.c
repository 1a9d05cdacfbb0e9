/* Allocates often but briefly, computes for long without allocating, and sleeps, on two threads.
 * allocate has 2 * ROUNDS blocks of 65,536 bytes and hardly any time, compute has nearly all the
 * CPU time, and nap has 100 ms of sleep. main keeps 16 MiB. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 400 };

static void *volatile block;

__attribute__((noinline)) static void allocate(void)
{
    void *own = malloc(65536);
    block = own;
    free(own);
}

__attribute__((noinline)) static void compute(void)
{
    unsigned long value = 1;
    for (int i = 0; i < 300000; i++) {
        value = value * value + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

__attribute__((noinline)) static void *work(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        allocate();
        compute();
    }
    return unused;
}

__attribute__((noinline)) static void nap(void)
{
    usleep(100000);
}

int main(void)
{
    block = malloc(16 << 20);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    nap();
}
