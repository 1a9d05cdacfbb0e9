/* Wraps sigaction() and its relatives, and keeps the program's action for the agent's signal. */
#ifndef AGENT_GUEST_SIGNAL_ACTION_H
#define AGENT_GUEST_SIGNAL_ACTION_H

#include <stdbool.h>

#include "agent/guest/handler_stack.h"

void signal_action_take_over(int number, signal_handler *handler);
void signal_action_give_back(void);

/* From the handler: does with a signal that is not ours what would have happened without us. */
void signal_action_forward(siginfo_t *info, ucontext_t *context);

/* From the handler: calls the program's, if it has one. */
void signal_action_call_handler(siginfo_t *info, ucontext_t *context);

/* If the program ignores the signal, makes that real until signal_action_resume(), and says so. */
bool signal_action_ignore_as_program(void);
void signal_action_resume(void);

/* What sigaction() does for the agent's signal. Either pointer may be NULL. */
void signal_action_exchange(const struct sigaction *action, struct sigaction *old);

/* From now on, the agent's signal waits while a handler runs on an alternate stack. */
void signal_action_spare_alternate_stacks(void);

#endif
