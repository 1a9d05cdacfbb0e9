/* Writes the names of Ruby methods to the spool. Async-signal-safe, and allocates no Ruby object.
 */
#ifndef AGENT_RUBY_NAMES_H
#define AGENT_RUBY_NAMES_H

#include "agent/runtime/names.h"
#include "common/ruby/methods.h"

/* For a thread inside the agent. Needs ruby_vm_is_readable(). */
struct ruby_reader ruby_names_reader(struct thread *thread, struct ruby_moment moment);

/* Equal descriptions give the same name. NULL when the agent's memory is spent. */
struct name *ruby_names_intern(const struct ruby_description *description);

/* The method's number in the spool, to which it is written if it is new there; 0 for NULL, or when
 * there is no room. For a thread inside the agent. */
uint32_t ruby_names_use(struct thread *thread, struct name *name);

/* Methods are written again to the next spool, as they are used. */
void ruby_names_move(struct spool_move *move);

#endif
