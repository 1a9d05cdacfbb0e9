/* Ruby frames for a VM whose memory cannot be read. A sample only takes a ticket; at its next safe
 * point the thread asks the public API for its Ruby stack, and writes that under the ticket. */
#ifndef AGENT_RUBY_DEFERRED_H
#define AGENT_RUBY_DEFERRED_H

#include "agent/runtime/stack.h"

/* Once, with the GVL. */
void ruby_deferred_prepare(void);

/* Ends a Ruby thread's own stack with a ticket. Async-signal-safe. */
void ruby_deferred_weave(struct capture *capture);

#endif
