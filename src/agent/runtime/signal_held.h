/* The kernel drops a signal for a thread that has one of that number pending, so a sample can take
 * the place of a signal that is being held back. Either way the next one that the thread receives
 * is the program's, and this gives it back its sender. */
#ifndef AGENT_RUNTIME_SIGNAL_HELD_H
#define AGENT_RUNTIME_SIGNAL_HELD_H

#include <signal.h>

void signal_held_find_originals(void);

/* Makes a signal pending again, for whom it was sent to. The caller has it really blocked. */
void signal_held_send_again(const siginfo_t *info);
/* For each delivery of the agent's signal, before asking whose it is. */
void signal_held_receive(siginfo_t *info);

/* The program may take signals where no wrapper sees it, so what is pending is not known. */
void signal_held_lose_track(void);

#endif
