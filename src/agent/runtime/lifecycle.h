/* Starts and stops sessions: at load, on request, and in the child of a fork. Not for signal
 * handlers, nor for a thread inside the agent. */
#ifndef AGENT_RUNTIME_LIFECYCLE_H
#define AGENT_RUNTIME_LIFECYCLE_H

#include "agent/runtime/session.h"

/* Once. `install` puts the signal handler in place, and is called before the first session. */
void lifecycle_load(void (*install)(bool is_recorded));
/* The exit system call runs none of libc's destructors. */
void lifecycle_before_raw_exit(void);

/* Joins the recording in `folder`, with all of the process's threads. Returns 0 or an errno;
 * EALREADY when there is a session. */
int session_start(const char *folder);
/* Afterwards the spool is complete and unmapped. Does nothing without a session. */
void session_stop(void);
/* The same, but the caller closes the spool. NULL without a session. */
struct spool_header *session_stop_keeping_spool(void);
/* Returns once the other threads that are inside the agent have left it. */
void session_wait_for_threads(void);
/* With several threads, the first fence of a process waits some 10 ms for the kernel. This does
 * that now, for its forks too. */
void session_prepare_fence(void);
/* These two are for replacing the spool, inside the agent and perhaps in a signal handler. */
void session_fence_all_threads(void);
void session_set_spool(struct spool_header *spool);
/* The session's, even after a fork that libc did not see; or NULL. Call with the lock. */
struct recording *session_last_recording(void);

#endif
