/* -e call:FUNCTION: the kernel source, with execution breakpoints as its events. */
#ifndef TOOL_SOURCES_CALLS_SOURCE_H
#define TOOL_SOURCES_CALLS_SOURCE_H

#include "tool/sources/launch/run.h"

extern const struct recorder calls_source;

/* Whether a value of -e is one of this source's. */
bool calls_is_event(const char *event);

#endif
