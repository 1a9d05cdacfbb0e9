/* A seccomp filter may kill the program for a system call of the agent's. So each filter is tried
 * on those calls before the kernel gets it, and the agent does without them, or leaves. */
#ifndef AGENT_GUEST_SECCOMP_H
#define AGENT_GUEST_SECCOMP_H

/* Before the program's own prctl or seccomp system call. */
void seccomp_before_call(long number, long first, long second, long third);

#endif
