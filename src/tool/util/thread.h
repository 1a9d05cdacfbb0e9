/* Threads that work beside the main one. */
#ifndef TOOL_UTIL_THREAD_H
#define TOOL_UTIL_THREAD_H

#include <pthread.h>

/* The thread blocks every signal, since those are the main thread's to pass on. Returns 0 or an
 * errno. */
int thread_start_without_signals(pthread_t *thread, size_t stack_bytes, void *(*body)(void *),
                                 void *argument);

#endif
