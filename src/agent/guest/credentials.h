/* The calls by which a program changes its users, groups, capabilities, filters, root folder or
 * user namespace. The kernel applies them to the calling thread alone, and some need it to be the
 * only one. So the agent's own threads end before such a call, and the caller starts them again
 * after it. */
#ifndef AGENT_GUEST_CREDENTIALS_H
#define AGENT_GUEST_CREDENTIALS_H

#include <stdbool.h>

/* Whether a system call with these arguments is one of them. */
bool credentials_change_by(long number, long first, long second);

/* These keep errno. `is_suspended` is what the first has returned. Async-signal-safe. */
bool credentials_before_change(void);
void credentials_after_change(bool is_suspended);

#endif
