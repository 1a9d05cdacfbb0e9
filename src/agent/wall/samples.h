/* What a thread adds to wall time by itself, just after a CPU sample. Async-signal-safe. */
#ifndef AGENT_WALL_SAMPLES_H
#define AGENT_WALL_SAMPLES_H

#include "agent/runtime/thread.h"
#include "common/spool/watch_slots.h"
#include "common/wall/ledger.h"

/* As of the thread's last sample. All zeroes at first. */
struct sampled_clocks {
    int64_t off_ns; /* its elapsed time less its CPU time, and less what was charged as readiness */
    long wait_count; /* plus 1 */
};

/* Time off the processor between two samples, without a wait between them, was taken by other
 * threads or by a hypervisor. Only the thread knows that for sure, and where it was. */
void samples_note_readiness(struct ledger *ledger, struct sampled_clocks *sampled);

/* Writes where the thread is, if it holds one of the mutexes. */
void samples_note_holding(struct thread *thread, const struct contended_mutexes *mutexes,
                          const ucontext_t *context);

#endif
