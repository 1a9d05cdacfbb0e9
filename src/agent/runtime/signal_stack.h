/* Gives each thread an alternate signal stack, since its own may be nearly full, and wraps
 * sigaltstack(). The program's own alternate stack takes the place of ours, which it never sees. */
#ifndef AGENT_RUNTIME_SIGNAL_STACK_H
#define AGENT_RUNTIME_SIGNAL_STACK_H

#include "agent/runtime/thread.h"

/* On the thread itself. */
void signal_stack_provide(const struct thread *thread);
void signal_stack_withdraw(const struct thread *thread);

/* Returning from a handler puts back the alternate stack that there was before it. */
void signal_stack_keep_after_handler(ucontext_t *context);

/* The sigaltstack system call as the program should see it. Returns 0 or -errno. */
long signal_stack_system_call(const stack_t *stack, stack_t *old);

#endif
