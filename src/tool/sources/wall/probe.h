/* The way to a thread of another process, for its ledger. The thread is never stopped or signalled.
 */
#ifndef TOOL_SOURCES_WALL_PROBE_H
#define TOOL_SOURCES_WALL_PROBE_H

#include "tool/sources/wall/watched.h"

extern const struct ledger_probe outside_probe;

/* For a process that has run. A VM that is starting is found through a thread that runs its code,
 * and that one may never block. */
void probe_find_interpreters(struct watched_process *process);

struct watching *watching_create(struct recording *recording, const char *folder,
                                 int64_t period_ns);
void watching_free(struct watching *watching);

#endif
