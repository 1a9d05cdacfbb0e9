/* A session is one process image's part in one recording: the time in which it has a spool,
 * or one after another. */
#ifndef AGENT_RUNTIME_SESSION_H
#define AGENT_RUNTIME_SESSION_H

#include "agent/runtime/gate.h"
#include "common/spool/spool.h"

struct session {
    /* 0 without a session. It differs for each session that this memory has had, those of a fork's
     * ancestors included, so it tells whether a definition is in the present spool. */
    _Atomic uint32_t epoch;
    _Atomic uint32_t open_epoch; /* the same, but 0 while the spool is being replaced */
    uint32_t spool_generation;   /* the recording's, when the spool began */
    uint32_t pid; /* with or without a session; 0 after a fork that libc did not see */
    struct spool_header *spool;
    struct recording *recording;
    struct recording_settings settings;
};

/* Never NULL. The kernel zeroes it in the child of any fork, even one that libc does not see, so
 * that no child writes to its parent's spool. */
extern struct session *session;

/* For a writer that is not inside the agent: the spool is not replaced until it leaves the gate. */
extern struct gate session_spool_gate;
void session_hold_spool(void);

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

/* The present or last recording's folder. */
const char *session_folder(void);

/* For the code that loads the agent and starts sessions. */
void session_set_folder(const char *folder);
void session_set_from_start(bool value);
/* The first thread's CPU clock when the agent began its work, at load or in the child of a fork. */
void session_note_entry(void);
int64_t session_entry_cpu_ns(void);

/* Held while a session starts or stops, and while a thread ends. Not for signal handlers. */
void session_lock(void);
bool session_try_lock(void); /* this one is */
void session_unlock(void);

#endif
