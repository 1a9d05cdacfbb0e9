/* The source that samples from outside the program, with the kernel's perf events. */
#ifndef TOOL_SOURCES_KERNEL_SOURCE_H
#define TOOL_SOURCES_KERNEL_SOURCE_H

#include "tool/sources/launch/run.h"

extern const struct recorder kernel_source;

#endif
