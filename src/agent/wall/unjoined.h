/* Watches the threads that have not joined the session. A thread joins by running the agent's code,
 * which one that is blocked from before the session never does, nor one that libc starts for itself
 * with all signals blocked. They are found in /proc, and a stand-in takes the place of the state
 * that they would have. Async-signal-safe. */
#ifndef AGENT_WALL_UNJOINED_H
#define AGENT_WALL_UNJOINED_H

#include "agent/wall/watches.h"

/* On the thread that starts a session, before the watcher runs. */
void unjoined_begin(bool may_have_others);

/* On the watcher, now and then. A new thread is watched from the second call that finds it, which
 * leaves out those that are about to join or to end, and the agent's own helpers. */
void unjoined_search(void);

/* Before each look at a held watch that `is_unjoined`. False when it is not to be looked at. */
bool unjoined_prepare_look(struct watch *watch);

/* For a thread that has just claimed `own`: returns its earlier watch, held, or NULL. */
struct watch *unjoined_hold_earlier(const struct watch *own);

/* In place of watches_free(). */
void unjoined_free(struct watch *watch);

#endif
