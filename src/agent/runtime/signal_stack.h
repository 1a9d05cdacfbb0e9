/* Gives each thread an alternate signal stack, since its own may be nearly full, and wraps
 * sigaltstack(). The program's alternate stack may be too small for a signal, or long freed, which
 * is harmless only as long as none comes. So the kernel has it only while a handler runs on it. */
#ifndef AGENT_RUNTIME_SIGNAL_STACK_H
#define AGENT_RUNTIME_SIGNAL_STACK_H

#include "agent/runtime/signal_action.h"
#include "agent/runtime/thread.h"

/* On the thread itself. */
void signal_stack_provide(const struct thread *thread);
void signal_stack_withdraw(const struct thread *thread);

/* Returning from a handler puts back the alternate stack that there was before it. */
void signal_stack_keep_after_handler(ucontext_t *context);

/* From a handler: calls one of the program's that asked for SA_ONSTACK, on the program's stack. */
void signal_stack_call(int number, siginfo_t *info, void *context, signal_handler *handler);

/* The sigaltstack system call as the program should see it. Returns 0 or -errno. */
long signal_stack_system_call(const stack_t *stack, stack_t *old);

#endif
