/* Brings threads that were there before a session into it. Called with the session's lock,
 * unless a function says otherwise. */
#ifndef AGENT_RUNTIME_ADOPT_H
#define AGENT_RUNTIME_ADOPT_H

#include <stdint.h>

/* By each enum cpu_clock. */
struct cpu_use {
    int64_t exact_ns;
    int64_t ticks_ns;
    int64_t user_ticks_ns;
};

/* Each joins at the first tick that finds it running, so none that waits is disturbed. */
void adopt_other_threads(void);
/* All zeroes for a thread that was not there before. Async-signal-safe, and needs no lock. */
struct cpu_use adopt_use_since_session_start(uint32_t tid);
void adopt_cancel(void);
/* In the child of a fork, which has none of its parent's timers. */
void adopt_forget(void);

#endif
