/* Wraps the exec functions. The next image inherits the mask and the ignoring that the program
 * asked for, and never a pending sample, which would kill one that has no agent. */
#ifndef AGENT_GUEST_EXEC_H
#define AGENT_GUEST_EXEC_H

void exec_find_originals(void);

#endif
