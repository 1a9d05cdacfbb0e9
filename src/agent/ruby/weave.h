/* Turns the native walk of a Ruby thread into one stack with its Ruby frames. */
#ifndef AGENT_RUBY_WEAVE_H
#define AGENT_RUBY_WEAVE_H

#include "agent/runtime/stack.h"

/* Leaves other threads' walks alone. Needs ruby_vm_is_readable(). Async-signal-safe. */
void ruby_weave(struct capture *capture);

#endif
