/* What the kernel tells about another thread of this process, without disturbing it. */
#ifndef AGENT_WALL_INSPECT_H
#define AGENT_WALL_INSPECT_H

#include "common/wall/ledger.h"
#include "common/wall/task_stat.h"

enum sighting inspect_thread(uint32_t tid, struct blocked_call *call);
struct readiness inspect_readiness(uint32_t tid);

/* False for a thread that has ended, and for a worker of the kernel's, such as io_uring's. */
bool inspect_task(uint32_t tid, struct task_facts *facts);

#endif
