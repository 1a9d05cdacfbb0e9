/* A seccomp filter may kill the program for a system call of the agent's. So each filter is tried
 * on those calls before the kernel gets it, and the agent does without them, or leaves. */
#ifndef AGENT_RUNTIME_SANDBOX_H
#define AGENT_RUNTIME_SANDBOX_H

#include "common/spool/recording.h"

enum sandbox_verdict {
    SANDBOX_OPEN,
    SANDBOX_NO_PERF, /* nor process_vm_readv and getrusage, which the agent can do without too */
    SANDBOX_FATAL,
};

/* For the whole process. It never gets better. Async-signal-safe. */
enum sandbox_verdict sandbox_verdict(void);

void sandbox_find_originals(void);
/* Before the program's own prctl or seccomp system call. */
void sandbox_before_call(long number, long first, long second, long third);
/* For a new image, which cannot read the filters that it has inherited, but can count them. */
void sandbox_inherit(const struct recording *recording);

#endif
