/* Where an object is made: the Ruby stack, as a node of the spool's tree. It has no native frames,
 * which would cost more than all the rest. One thread at a time may use this. */
#ifndef AGENT_RUBY_ALLOCATIONS_SITES_H
#define AGENT_RUBY_ALLOCATIONS_SITES_H

#include "agent/ruby/events.h"
#include "agent/runtime/thread.h"

/* With the GVL, and outside the agent. It may raise. False when there is no memory. */
bool sites_prepare(void);

/* For a new spool, and whenever the address of one object may come to be another's. */
void sites_forget(void);

/* For the hook of EVENT_NEW_OBJECT, inside the agent. 0 when the spool has no room. */
spool_ref sites_find(struct thread *thread, const struct ruby_event *event);

/* `stack`, which may be 0, with one more frame that is not code. */
spool_ref sites_named(struct thread *thread, spool_ref stack, const char *text);

#endif
