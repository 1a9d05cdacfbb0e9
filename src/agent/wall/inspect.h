/* What the kernel tells about another thread of this process, without disturbing it. */
#ifndef AGENT_WALL_INSPECT_H
#define AGENT_WALL_INSPECT_H

#include "common/wall/task_stat.h"
#include "common/wall/wait.h"

enum sighting inspect_thread(uint32_t tid, struct blocked_call *call);

/* The time that it has spent ready to run, up to its last turn; 0 when the kernel does not count.
 */
int64_t inspect_ready_ns(uint32_t tid);

/* False for a thread that has ended, and for a worker of the kernel's, such as io_uring's. */
bool inspect_task(uint32_t tid, struct task_facts *facts);

#endif
