/* The mutexes that a process's threads have lately been seen to wait for. A mutex may be held for
 * far less than a period, so only its holder can tell where: the agent asks at each CPU sample.
 * Whoever watches for waits writes this. Async-signal-safe. */
#ifndef COMMON_WALL_CONTENDED_H
#define COMMON_WALL_CONTENDED_H

#include "common/spool/watch_slots.h"
#include "common/wall/wait.h"

/* Takes note of the call's lock, if that is a mutex. */
void contended_add(struct contended_mutexes *mutexes, const struct blocked_call *call,
                   int64_t now_ns);

/* Whether the thread holds one of them while others wait. */
bool contended_is_held_by(const struct contended_mutexes *mutexes, struct stack_window *memory,
                          uint32_t tid, int64_t now_ns);

#endif
