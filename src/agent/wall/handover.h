/* Leaves the watching of this process's waits to `chiri record`, where that offers to do it. See
 * common/spool/watch_slots.h. Async-signal-safe. */
#ifndef AGENT_WALL_HANDOVER_H
#define AGENT_WALL_HANDOVER_H

#include "agent/runtime/thread.h"
#include "common/spool/watch_slots.h"

/* With the first thread of a session. False if the process must watch its own. */
bool handover_begin(void);
/* Between sessions, and in the child of a fork. */
void handover_forget(void);

/* The process's slot while the recorder watches, or NULL. */
struct watch_slot *handover_slot(void);

/* The program has told the agent something about its stacks that the recorder cannot know. */
void handover_give_up(void);

/* True, for one caller, when the process must watch its own waits from now on. */
bool handover_take_back(void);

#endif
