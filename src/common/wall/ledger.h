/* The account of one thread's time off the processor, kept by the agent or from outside.
 *
 * The clocks give its amount exactly: elapsed time less CPU time. Looks at the thread tell where it
 * went. A thread whose clocks have not moved is where it was. Async-signal-safe if the probe is. */
#ifndef COMMON_WALL_LEDGER_H
#define COMMON_WALL_LEDGER_H

#include "common/wall/ledger_state.h"

/* Starts from now. `has_past`: it may have been ready to run before, which takes a file to ask. */
void ledger_open(struct ledger *ledger, bool has_past);

/* False when the thread has ended. */
bool ledger_look(struct ledger *ledger);

/* In place of a look at a blocked thread: by `until_ns`, nothing had run that could change its
 * wait.
 */
void ledger_note_still(struct ledger *ledger, int64_t until_ns);

/* The thread is known to have been woken at that time, since the last look. */
void ledger_note_woken(struct ledger *ledger, int64_t time_ns);

/* Writes what has been charged to the wait in progress. */
void ledger_flush(struct ledger *ledger);

/* Writes all that is owed. `was_unwatched`: nobody has looked for some time, so where a thread that
 * has run went on to wait is not known. */
void ledger_settle(struct ledger *ledger, bool was_unwatched);

/* How long the next look at a blocked thread may wait, when it is one of `thread_count`. */
int64_t ledger_back_off_ns(const struct ledger *ledger, int64_t thread_count);

/* The pause after a round of looks that took `cost_ns` of CPU time. `round` counts them. */
int64_t ledger_pause_ns(int64_t period_ns, uint64_t round, int64_t cost_ns);

#endif
