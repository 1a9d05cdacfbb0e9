/* Learns from the running VM what no table can hold, and what patch releases have moved. Each
 * function fills in its part of ruby_vm, needs the GVL, and returns whether it found that. */
#ifndef AGENT_RUBY_DISCOVERY_H
#define AGENT_RUBY_DISCOVERY_H

#include "common/ruby/target.h"

/* Looks through libruby's thread-local storage for the calling thread's context. */
bool ruby_discover_context(struct ruby_span storage, size_t module_id);

/* The others need the context. */

/* Where a Ractor says which thread holds its GVL, and which wait for it. Lets go of it once. */
bool ruby_discover_lock(void);

/* The symbol table, which is in libruby's `data`, and where classes keep their names. May raise. */
bool ruby_discover_names(struct ruby_span data);

#endif
