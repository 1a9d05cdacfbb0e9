/* The GDB JIT interface. A debugger stops the JIT at each change of its list, which would mean
 * patching the program. But an entry matters only if a sample lands in its code, and at that moment
 * it is on the list, however short its life: so samples look at the list.
 * Async-signal-safe, for a thread inside the agent, on a large stack. */
#ifndef AGENT_JIT_GDB_H
#define AGENT_JIT_GDB_H

#include "agent/runtime/thread.h"

/* For the feature's hook of the same name. */
void gdb_start(bool is_forked);
void gdb_move_writer(struct spool_move *move);

/* Writes the entries that have come or gone. The work is bounded, unless `is_last`. */
void gdb_watch(int64_t now_ns, bool is_last);

#endif
