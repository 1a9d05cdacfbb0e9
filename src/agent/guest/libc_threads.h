/* libc starts the threads of SIGEV_THREAD without calling the wrapper of pthread_create(), some of
 * them with all signals blocked. So the calls that ask for one are wrapped, and the thread joins
 * the session before it calls the program's function. Also wraps clone(). */
#ifndef AGENT_GUEST_LIBC_THREADS_H
#define AGENT_GUEST_LIBC_THREADS_H

void libc_threads_find_originals(void);

#endif
