/* Sanitizers, faketime and the like put their own functions in front of libc's. Those are not safe
 * in a handler, or on a thread that they do not know, and may give false answers. So the agent's
 * calls of the string functions, the clock and clone() are bound to libc itself. */
#ifndef AGENT_RUNTIME_REAL_LIBC_H
#define AGENT_RUNTIME_REAL_LIBC_H

#include <stdbool.h>

/* clone(), under a name that is left alone. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

/* Asks the loader, so that no handler has to. */
void real_libc_find(void);

/* From now on the agent reads every clock by a system call of its own. The vDSO reads the
 * processor's counter, which a thread may have forbidden. Async-signal-safe. */
void real_libc_avoid_vdso(void);
bool real_libc_avoids_vdso(void);
/* Does that if the calling thread has forbidden the counter, which it may have inherited or done
 * past the wrappers. One system call. */
void real_libc_check_counter(void);

#endif
