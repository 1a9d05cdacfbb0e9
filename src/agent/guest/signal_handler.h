/* The handler of the agent's signal. The program keeps the use of that signal: the wrappers show it
 * the action and the mask that it set, and the handler passes on every signal that is not ours. */
#ifndef AGENT_GUEST_SIGNAL_HANDLER_H
#define AGENT_GUEST_SIGNAL_HANDLER_H

#include <stdbool.h>

/* Chooses the signal too. `is_recorded`: under chiri record, from the start. */
void signal_handler_install(bool is_recorded);
/* For good, once no clock is left. The wrappers then make no system call of their own. */
void signal_handler_remove(void);

#endif
