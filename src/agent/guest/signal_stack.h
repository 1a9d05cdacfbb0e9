/* Wraps sigaltstack(). The program's alternate stack may be too small for a signal, or long freed,
 * which is harmless only as long as none comes. So the kernel has the agent's, and the program's
 * only while a handler runs on it. */
#ifndef AGENT_GUEST_SIGNAL_STACK_H
#define AGENT_GUEST_SIGNAL_STACK_H

#include <signal.h>

/* Returning from a handler puts back the alternate stack that there was before it. */
void signal_stack_keep_after_handler(ucontext_t *context);

/* In a sample, on the work stack. If a handler of the program's has jumped off its alternate stack,
 * the kernel gets the agent's again. */
void signal_stack_take_back(ucontext_t *context);

/* The sigaltstack system call as the program should see it. Returns 0 or -errno. */
long signal_stack_system_call(const stack_t *stack, stack_t *old);

#endif
