/* The user's part of a sample's stack, with all that it names described in the thread's spool. */
#ifndef TOOL_SOURCES_KERNEL_USER_STACK_H
#define TOOL_SOURCES_KERNEL_USER_STACK_H

#include "tool/process/live_stack.h"
#include "tool/sources/kernel/spools.h"

/* For a thread that has a writer. As live_stack_read(), and it notes generated code too. */
struct live_stack user_stack_read(struct live_stacks *stacks, const struct spools *spools,
                                  struct task_thread *thread, const struct thread_sample *sample);

#endif
