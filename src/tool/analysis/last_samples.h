/* The stacks of threads that cannot be seen from outside, taken from their agent's spool. */
#ifndef TOOL_ANALYSIS_LAST_SAMPLES_H
#define TOOL_ANALYSIS_LAST_SAMPLES_H

#include "tool/model/profile.h"
#include "tool/process/proc.h"

/* Ends the timeline of `glance`, a profile of wall time, with the last sample of each thread of the
 * processes that has no stack there. Returns whether any of them is being recorded. */
bool last_samples_add(struct profile *glance, const thread_list *processes);

#endif
