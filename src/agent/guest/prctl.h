/* Wraps prctl(), by which a thread can forbid things that the agent uses: system calls (seccomp and
 * syscall user dispatch) and the processor's time-stamp counter. */
#ifndef AGENT_GUEST_PRCTL_H
#define AGENT_GUEST_PRCTL_H

#include <stdbool.h>

/* Before the program's prctl system call. True if this has made the call, with `result` and errno
 * set as by libc. */
bool prctl_intercept(int request, long first, long second, long third, long fourth, long *result);

/* In the child of a fork, which inherits no dispatch. */
void prctl_forget_dispatch(void);

#endif
