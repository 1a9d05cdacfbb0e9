/* Makes a signal of the program's pending while the agent's is really blocked. The kernel drops a
 * signal for a thread that has one of that number waiting, so the samples must make way. */
#ifndef AGENT_GUEST_SIGNAL_SEND_H
#define AGENT_GUEST_SIGNAL_SEND_H

#include <signal.h>

/* To the calling thread or to its process, as `info` was sent. All signals must be blocked. */
void signal_send_again(const siginfo_t *info);

/* Of the calling thread and of the process. Having the kernel ignore the signal would do that too,
 * but before Linux 6.13 a timer whose signal is discarded so never fires again. */
void signal_send_discard_pending(void);

#endif
