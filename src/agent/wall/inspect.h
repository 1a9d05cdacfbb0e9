/* What the kernel tells about another thread of this process, without disturbing it. */
#ifndef AGENT_WALL_INSPECT_H
#define AGENT_WALL_INSPECT_H

#include "common/spool/wall.h"
#include "common/unwind/unwind.h"

enum sighting { SEEN_RUNNING, SEEN_BLOCKED, SEEN_NOTHING, SEEN_ENDED };

/* For a blocked thread, sets where it is and what for. One that is ready to run counts as running.
 */
enum sighting inspect_thread(uint32_t tid, struct unwind_frame *frame, enum wait_kind *kind);

/* The time that it has spent ready to run, up to its last turn; 0 when the kernel does not count.
 */
int64_t inspect_ready_ns(uint32_t tid);

struct task_facts {
    char name[16];
};

/* False for a thread that has ended, and for a worker of the kernel's, such as io_uring's. */
bool inspect_task(uint32_t tid, struct task_facts *facts);

#endif
