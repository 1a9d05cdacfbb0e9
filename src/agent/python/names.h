/* Keeps the names of code objects among the agent's, and tells each spool of those that it uses.
 * Async-signal-safe. */
#ifndef AGENT_PYTHON_NAMES_H
#define AGENT_PYTHON_NAMES_H

#include "agent/python/vms.h"

/* For a thread inside the agent. */
struct python_reader python_names_reader(const struct python_vm *vm, struct thread *thread,
                                         struct stack_window *memory);

/* Names are written again to the next spool, as they are used. */
void python_names_move(struct spool_move *move);

#endif
