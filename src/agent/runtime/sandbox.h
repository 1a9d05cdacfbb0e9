/* Which of the agent's system calls the program's seccomp filters allow. */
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
void sandbox_set_verdict(enum sandbox_verdict found);

/* Before the filter that deserves `found` is installed. */
void sandbox_warn_later_images(struct recording *recording, enum sandbox_verdict found);
/* For a new image, which cannot read the filters that it has inherited, but can count them. */
void sandbox_inherit(const struct recording *recording);

#endif
