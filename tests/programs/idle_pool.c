/* Exits while its threads lie idle. Each has spent 3 ms in the kernel, less than a tick. */
#include <fcntl.h>

#include "gauntlet.h"

enum { THREADS = 50, KERNEL_US = 3000 };

static pthread_barrier_t done;

static void *work(void *unused)
{
    char zeroes[256 * 1024];
    int source = open("/dev/zero", O_RDONLY);
    while (thread_cpu_us() < KERNEL_US)
        CHECK(read(source, zeroes, sizeof zeroes) > 0, "read");
    pthread_barrier_wait(&done);
    pause();
    return unused;
}

int main(void)
{
    pthread_barrier_init(&done, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, work, NULL) == 0, "pthread_create");
    }
    pthread_barrier_wait(&done);
    return report_ok();
}
