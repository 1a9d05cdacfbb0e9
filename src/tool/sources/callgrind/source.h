/* The source of -m instructions, which runs the program under Valgrind's callgrind. */
#ifndef TOOL_SOURCES_CALLGRIND_SOURCE_H
#define TOOL_SOURCES_CALLGRIND_SOURCE_H

#include "tool/sources/launch/run.h"

extern const struct recorder callgrind_source;

#endif
