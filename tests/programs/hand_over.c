/* A thread works, and then hands over to another on the same processor, to which it loses that
 * on its way into a wait. Prints the milliseconds that it really spent on each of the two. */
#include <sched.h>
#include <semaphore.h>

#include "gauntlet.h"

enum { ROUNDS = 200, WORK_US = 3500, SERVICE_US = 2500, NAP_US = 1500 };

static sem_t request;
static sem_t reply;

static void *serve(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        sem_wait(&request);
        burn_us(SERVICE_US);
        usleep(NAP_US);
        sem_post(&reply);
    }
    return unused;
}

PROFILED static void work(void)
{
    burn_us(WORK_US);
}

PROFILED static void hand_over(void)
{
    sem_post(&request);
    sched_yield();
    CHECK(sem_wait(&reply) == 0, "the wait was interrupted");
}

int main(void)
{
    cpu_set_t one = { 0 };
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0, "cannot keep to one processor");
    sem_init(&request, 0, 0);
    sem_init(&reply, 0, 0);
    pthread_t server = start_thread(serve, NULL);
    double work_ms = 0;
    double start_ms = now_ms();
    for (int i = 0; i < ROUNDS; i++) {
        work_ms -= now_ms();
        work();
        work_ms += now_ms();
        hand_over();
    }
    printf("{\"work\": %.1f, \"hand_over\": %.1f}\n", work_ms, now_ms() - start_ms - work_ms);
    return pthread_join(server, NULL);
}
