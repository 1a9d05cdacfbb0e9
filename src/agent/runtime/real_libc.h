/* Sanitizers, faketime and the like put their own functions in front of libc's. Those are not safe
 * in a handler, or on a thread that they do not know, and may give false answers. So the agent's
 * calls of the string functions, the clock and clone() are bound to libc itself. */
#ifndef AGENT_RUNTIME_REAL_LIBC_H
#define AGENT_RUNTIME_REAL_LIBC_H

/* clone(), under a name that is left alone. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

/* Asks the loader, so that no handler has to. */
void real_libc_find(void);

#endif
