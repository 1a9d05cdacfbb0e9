/* Spends known times running, sleeping, waiting for a lock and waiting on a pipe, in long stretches
 * and short ones, and prints the milliseconds that each really took. With an argument, that many
 * threads lie idle meanwhile. */
#include "gauntlet.h"

enum { ROUNDS = 20, SLICE_MS = 15, LONG_MS = 300, IDLE_STACK_BYTES = 65536 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t mutex_taken;
static int ends[2];

PROFILED static void spend_running(void)
{
    burn_ms(SLICE_MS);
}

PROFILED static void spend_sleeping(void)
{
    CHECK(usleep(SLICE_MS * 1000) == 0, "usleep: %s", strerror(errno));
}

PROFILED static void spend_on_lock(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

PROFILED static void spend_on_pipe(void)
{
    char byte;
    CHECK(read(ends[0], &byte, 1) == 1, "read: %s", strerror(errno));
}

static void *keep_main_waiting(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_barrier_wait(&mutex_taken);
    usleep(LONG_MS * 1000);
    pthread_mutex_unlock(&mutex);
    for (int round = 0; round < ROUNDS; round++) {
        usleep(SLICE_MS * 1000);
        CHECK(write(ends[1], "", 1) == 1, "write: %s", strerror(errno));
    }
    return unused;
}

PROFILED static void *lie_idle(void *unused)
{
    pause();
    return unused;
}

static void time_call(void (*function)(void), double *total_ms)
{
    double start_ms = now_ms();
    function();
    *total_ms += now_ms() - start_ms;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, IDLE_STACK_BYTES);
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        CHECK(pthread_create(&(pthread_t){ 0 }, &small, lie_idle, NULL) == 0, "no thread");

    double running = 0, sleeping = 0, lock = 0, piped = 0;
    for (int round = 0; round < ROUNDS; round++) {
        time_call(spend_running, &running);
        time_call(spend_sleeping, &sleeping);
    }
    CHECK(pipe(ends) == 0, "pipe: %s", strerror(errno));
    pthread_barrier_init(&mutex_taken, NULL, 2);
    pthread_t helper = start_thread(keep_main_waiting, NULL);
    pthread_barrier_wait(&mutex_taken);
    time_call(spend_on_lock, &lock);
    for (int round = 0; round < ROUNDS; round++)
        time_call(spend_on_pipe, &piped);
    pthread_join(helper, NULL);
    printf("{\"spend_running\": %f, \"spend_sleeping\": %f, \"spend_on_lock\": %f, "
           "\"spend_on_pipe\": %f}\n",
           running, sleeping, lock, piped);
    return 0;
}
