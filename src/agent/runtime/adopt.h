/* Brings threads that were there before a session into it. Called with the session's lock. */
#ifndef AGENT_RUNTIME_ADOPT_H
#define AGENT_RUNTIME_ADOPT_H

/* Each joins at the first tick that finds it running, so none that waits is disturbed. */
void adopt_other_threads(void);
void adopt_cancel(void);
/* In the child of a fork, which has none of its parent's timers. */
void adopt_forget(void);

#endif
