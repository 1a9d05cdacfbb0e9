/* The thread that looks at the others once a period.
 *
 * It must keep no privilege that the program gives up. Rather than copy each change, it ends, and a
 * thread of the program's starts another, which inherits everything. Async-signal-safe; a function
 * that takes a thread needs it to be the caller, and inside the agent. */
#ifndef AGENT_WALL_WATCHER_H
#define AGENT_WALL_WATCHER_H

#include "agent/runtime/thread.h"

/* With the first thread of a session, and at its end. */
void watcher_begin(struct thread *thread);
void watcher_end(void);
void watcher_forget_in_child(void);

/* Around a call that changes privileges, or needs a process with one thread. */
void watcher_suspend(struct thread *thread);
void watcher_resume(struct thread *thread);

/* Replaces a watcher that has noticed such a change by itself, and ended; or the recorder, when
 * that can no longer watch the process. Nearly free otherwise. */
void watcher_start_if_needed(struct thread *thread);

/* Whether waits go unseen at present. */
bool watcher_is_missing(void);

/* Writes all that is owed to every thread. */
void watcher_settle_all(void);

/* As a feature's `move`. */
void watcher_move(struct spool_move *move);

/* Adds what the session's watchers have used. */
void watcher_add_cpu_time(int64_t *ns);

#endif
