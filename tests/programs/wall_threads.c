/* Threads that a wall profile could lose. The first argument names the case. Link with -lchiri. */
#include <aio.h>
#include <chiri/chiri.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "gauntlet.h"

static int ends[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *start(void *unused)
{
    struct chiri_options options = CHIRI_OPTIONS_INIT;
    options.modes = "wall";
    if (chiri_start(&options) != 0)
        exit(1);
    return unused;
}

/* Prints how long it took. */
__attribute__((noinline)) static void nap(const char *name, int milliseconds)
{
    double start_ms = now_ms();
    usleep(milliseconds * 1000);
    printf("%s %f\n", name, now_ms() - start_ms);
}

__attribute__((noinline)) static void *wait_for_input(void *unused)
{
    if (poll(&(struct pollfd){ ends[0], POLLIN }, 1, -1) != 1)
        exit(errno);
    return unused;
}

__attribute__((noinline)) static void sleep_for_good(void)
{
    pause();
    exit(EINTR);
}

/* Runs for long enough to join the session, and then waits elsewhere. */
__attribute__((noinline)) static void *wait_for_mutex(void *unused)
{
    chiri_label("role", "locker");
    pthread_mutex_lock(&mutex);
    chiri_register_thread();
    sleep_for_good();
    return unused;
}

static void *outlive_first_thread(void *unused)
{
    start(NULL);
    pthread_mutex_unlock(&mutex);
    nap("first", 400);
    exit(chiri_stop());
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[2];
    if (argc != 2 || pipe(ends) != 0)
        return 1;
    pthread_mutex_lock(&mutex);
    if (strcmp(argv[1], "starter_ends") == 0) {
        pthread_create(&threads[0], NULL, start, NULL);
        pthread_join(threads[0], NULL);
        nap("first", 400);
        nap("second", 100);
    } else if (strcmp(argv[1], "blocked_before") == 0) {
        pthread_create(&threads[0], NULL, wait_for_input, NULL);
        pthread_create(&threads[1], NULL, wait_for_mutex, NULL);
        usleep(100000);
        start(NULL);
        nap("first", 300);
        if (write(ends[1], "", 1) != 1)
            return 1;
        pthread_mutex_unlock(&mutex);
        nap("second", 200);
    } else if (strcmp(argv[1], "first_thread_ends") == 0) {
        pthread_mutex_init(&mutex, NULL);
        pthread_mutex_lock(&mutex);
        pthread_create(&threads[0], NULL, outlive_first_thread, NULL);
        pthread_mutex_lock(&mutex);
        pthread_exit(NULL);
    } else {
        static char byte;
        static struct aiocb request = { .aio_buf = &byte, .aio_nbytes = 1 };
        request.aio_fildes = ends[0];
        start(NULL);
        aio_read(&request);
        nap("first", 600);
    }
    return chiri_stop();
}
