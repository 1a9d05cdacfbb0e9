/* Keeps the total right for threads that never join the session: libc's workers for aio and
 * getaddrinfo_a(), and raw clones. What the process's CPU clock has counted beyond the threads that
 * did join is written as [unsampled]. Async-signal-safe, and for a thread inside the agent. */
#ifndef AGENT_CPU_OTHER_THREADS_H
#define AGENT_CPU_OTHER_THREADS_H

#include "agent/runtime/thread.h"

/* Once the session's first thread has opened its account. */
void other_threads_start(void);
/* Leaves out all that has been used so far. */
void other_threads_skip(struct thread *thread);
/* A thread that has joined is about to leave the session. */
void other_threads_note_end(struct thread *thread);

/* Writes what is new, through `thread`. The second does so now and then, since a process may be
 * killed at any time. */
void other_threads_settle(struct thread *thread);
void other_threads_settle_if_due(struct thread *thread);

void other_threads_move(struct spool_move *move);

#endif
