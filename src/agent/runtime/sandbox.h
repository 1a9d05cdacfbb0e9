/* Which of the agent's system calls the program's seccomp filters allow. */
#ifndef AGENT_RUNTIME_SANDBOX_H
#define AGENT_RUNTIME_SANDBOX_H

#include "common/spool/recording.h"

/* For the whole process. What is lost stays lost. Async-signal-safe. */
bool sandbox_allows(enum sandbox_part part);

/* `parts` has a bit for each. */
void sandbox_forbid(uint32_t parts);

/* Before the filter that forbids `parts` is installed. */
void sandbox_warn_later_images(struct recording *recording, uint32_t parts);
/* For a new image, which cannot read the filters that it has inherited, but can count them. */
void sandbox_inherit(const struct recording *recording);

#endif
