/* Moves a handler of the program's from the agent's alternate stack to the program's. */
#ifndef AGENT_GUEST_HANDLER_STACK_H
#define AGENT_GUEST_HANDLER_STACK_H

#include <signal.h>

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* From a handler: calls one of the program's that asked for SA_ONSTACK. */
void handler_stack_call(int number, siginfo_t *info, void *context, signal_handler *handler);

#endif
