/* The source of `chiri stacks`: a recording of wall time that ends once each thread has been seen.
 */
#ifndef TOOL_SOURCES_WALL_GLANCE_H
#define TOOL_SOURCES_WALL_GLANCE_H

#include "tool/sources/launch/run.h"

/* How the warning begins when the kernel's sampling is refused. */
#define GLANCE_LACKS_STACKS "threads that are running have no stacks"

/* Sets up a run that has its `pids`. */
void glance_prepare(struct run *run);

extern const struct recorder glance_source;

#endif
