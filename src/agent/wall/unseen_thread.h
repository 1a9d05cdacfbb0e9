/* A thread that libc does not know. It can so be started in the child of a fork, and keeps no
 * process alive. It shares the memory, but no descriptor, and takes no signal. Its thread-local
 * storage is all zeroes: it may do what a signal handler may. */
#ifndef AGENT_WALL_UNSEEN_THREAD_H
#define AGENT_WALL_UNSEEN_THREAD_H

#include <stdatomic.h>
#include <sys/types.h>

#include "common/base/compiler.h"

struct unseen_thread {
    void (*body)(void);
    char *mapping;
    size_t mapping_bytes;
    _Atomic pid_t tid; /* 0 once it has ended */
    _Atomic uint32_t has_closed_files;
};

bool unseen_thread_start(struct unseen_thread *thread, void (*body)(void));
/* Waits until the body has returned, and the thread has left the process. */
void unseen_thread_join(struct unseen_thread *thread);
/* Releases the memory of one that has ended, or was left behind by a fork. */
void unseen_thread_forget(struct unseen_thread *thread);

#endif
