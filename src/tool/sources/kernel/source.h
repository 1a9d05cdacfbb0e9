/* The source that samples from outside the program, with the kernel's perf events. */
#ifndef TOOL_SOURCES_KERNEL_SOURCE_H
#define TOOL_SOURCES_KERNEL_SOURCE_H

#include "tool/sources/kernel/sampler.h"
#include "tool/sources/launch/run.h"

extern const struct recorder kernel_source;

/* Its `record`, for a source that adds to it. `extension` may be NULL. */
bool kernel_record(struct run *run, const struct sampler_extension *extension, struct error *error);

#endif
