/* Samples a process that is already running. It is not stopped, signalled or written to. */
#ifndef TOOL_SOURCES_KERNEL_ATTACH_H
#define TOOL_SOURCES_KERNEL_ATTACH_H

#include "tool/sources/kernel/sampler.h"
#include "tool/sources/launch/run.h"

/* Goes on until the process ends, the run's time is up, or a signal asks chiri to stop. */
bool attach_record(struct run *run, struct sampler *sampler, struct error *error);

#endif
