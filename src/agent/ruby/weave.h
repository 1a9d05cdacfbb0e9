/* Adds the Ruby frames of a walked thread to its capture. */
#ifndef AGENT_RUBY_WEAVE_H
#define AGENT_RUBY_WEAVE_H

#include "agent/runtime/stack.h"

/* Leaves the walks of threads that run no Ruby alone. Needs ruby_vm_is_readable().
 * Async-signal-safe. */
void ruby_weave(struct capture *capture);

#endif
