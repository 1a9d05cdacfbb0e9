/* A thread of chiri's that watches the waits of other processes, for -m wall. It writes spools of
 * its own, beside those with the CPU samples. */
#ifndef TOOL_SOURCES_WALL_WATCHER_H
#define TOOL_SOURCES_WALL_WATCHER_H

#include "tool/sources/launch/run.h"

/* For a run's `observer`. With the agent it watches the processes that offer themselves, and leaves
 * them all to the agent if it cannot read the first. Otherwise it watches those that it is given,
 * and the processes that they start. */
extern const struct run_observer wall_watcher;

#endif
