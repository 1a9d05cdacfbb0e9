/* The agent's way to a watched thread, for its ledger. Async-signal-safe. */
#ifndef AGENT_WALL_PROBE_H
#define AGENT_WALL_PROBE_H

#include "agent/wall/watches.h"
#include "common/spool/watch_slots.h"

/* Those that the watcher has seen threads wait for. */
extern struct contended_mutexes probe_contended;

/* For locks, which may be freed at any time. */
extern struct stack_window probe_memory;

/* Opens the ledger of a watch that the caller holds. `has_past` is as for ledger_open(). */
void probe_open(struct watch *watch, const struct thread *subject, bool has_past);

/* On the watcher. False when the subject has ended. */
bool probe_look(struct watch *watch);

/* Whether the subject is blocked, and has not run since the last look. */
bool probe_lies_still(struct watch *watch);

void probe_move(struct watch *watch, struct spool_move *move);

#endif
