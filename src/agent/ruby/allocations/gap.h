/* The time for which the hook on new objects is off because a machine stack is about to overflow.
 * The objects that are made meanwhile are counted as a whole, from Ruby's own total. */
#ifndef AGENT_RUBY_ALLOCATIONS_GAP_H
#define AGENT_RUBY_ALLOCATIONS_GAP_H

#include "agent/ruby/api.h"
#include "agent/runtime/thread.h"

/* In the hook, inside the agent. Triggers `closer` now, when the overflow comes, and at each tick
 * of the kernel's clock in case it does not. */
void gap_open(struct thread *thread, const struct ruby_job *closer);

/* Triggers that job again, if a gap is open. Async-signal-safe, on a Ruby thread. */
void gap_trigger_closer(void);

/* With the GVL, outside the agent. Counts the gap's objects. False if none was open. */
bool gap_close(void);

/* The feature's hooks for those ticks. */
void gap_start_ticks(struct thread *thread);
void gap_pause_ticks(struct thread *thread);
void gap_end_ticks(struct thread *thread);
void gap_on_signal(struct thread *thread, enum signal_cause cause, const ucontext_t *context);

#endif
