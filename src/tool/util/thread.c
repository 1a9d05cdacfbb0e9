#include "tool/util/thread.h"

#include <malloc.h>
#include <signal.h>

int thread_start_without_signals(pthread_t *thread, size_t stack_bytes, void *(*body)(void *),
                                 void *argument)
{
    /* Or the thread gets an arena of its own, which takes 64 MiB under ulimit -v. */
    mallopt(M_ARENA_MAX, 1);
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_attr_setsigmask_np(&attributes, &all);
    int failure = pthread_create(thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    return failure;
}
