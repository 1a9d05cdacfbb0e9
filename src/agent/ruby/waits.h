/* What a blocked thread of the VM waits for, where its system call cannot tell. Only for the one
 * thread that watches for waits. */
#ifndef AGENT_RUBY_WAITS_H
#define AGENT_RUBY_WAITS_H

#include "agent/runtime/stack.h"
#include "common/ruby/layout.h"

/* Takes note of a blocked thread whose stack has been walked. `context` is the one that it runs,
 * or NULL. */
void ruby_waits_notice(struct capture *capture, const struct ruby_context *context);

/* The feature's explain_wait. */
void ruby_waits_explain(const struct thread *subject, struct wait *wait);

#endif
