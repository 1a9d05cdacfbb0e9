/* The process's threads, as the kernel lists them. Async-signal-safe. */
#ifndef AGENT_RUNTIME_TASKS_H
#define AGENT_RUNTIME_TASKS_H

#include "common/base/compiler.h"

/* Calls `visit` with each but the caller, inside private_files_run(), until that returns false.
 * False when there is no list to read. */
bool tasks_visit_others(bool (*visit)(uint32_t tid, void *context), void *context);

/* With the caller. 0 without /proc. */
int64_t tasks_count(void);

#endif
