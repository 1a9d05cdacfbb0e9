/* A session is one process image's part in one recording: the time in which it has a spool. */
#ifndef AGENT_RUNTIME_SESSION_H
#define AGENT_RUNTIME_SESSION_H

#include "agent/runtime/gate.h"
#include "common/spool/spool.h"

struct session {
    /* 0 without a session. It differs for each spool that this memory has had, those of a fork's
     * ancestors included, so it tells whether a definition was written to the present one. */
    _Atomic uint32_t epoch;
    uint32_t pid; /* with or without a session; 0 after a fork that libc did not see */
    struct spool_header *spool;
    struct recording *recording;
    struct recording_settings settings;
};

/* Never NULL. The kernel zeroes it in the child of any fork, even one that libc does not see, so
 * that no child writes to its parent's spool. */
extern struct session *session;

/* Closed while the program forks, for work whose descriptor no child may inherit. */
extern struct gate session_fork_gate;

/* Whether measurements are wanted now. For a thread inside the agent. */
static inline bool session_is_measuring(void)
{
    const struct recording *recording = session->recording;
    return !(atomic_load_explicit(&recording->is_paused, memory_order_relaxed) |
             atomic_load_explicit(&recording->is_stopped, memory_order_relaxed));
}

/* Whether the agent was there before the program's first instruction, as opposed to dlopen. */
bool session_is_from_start(void);

/* Whether this is the child of a vfork, in its parent's memory. */
bool session_is_borrowed(void);

/* The rest is not for signal handlers, nor for a thread inside the agent. */

/* Joins the recording in `folder`, with all of the process's threads. Returns 0 or an errno;
 * EALREADY when there is a session. */
int session_start(const char *folder);
/* Afterwards the spool is complete and unmapped. Returns 0, or ESRCH when there is no session. */
int session_stop(void);
/* Returns once the other threads that are inside the agent have left it. */
void session_wait_for_threads(void);
/* The session's, even after a fork that libc did not see; or NULL. Call with the lock. */
struct recording *session_last_recording(void);
/* The present or last recording's folder. */
const char *session_folder(void);

/* Held while a session starts or stops, and while a thread ends. */
void session_lock(void);
void session_unlock(void);

#endif
