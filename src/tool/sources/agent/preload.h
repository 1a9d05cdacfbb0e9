/* The source that puts the agent inside the program. */
#ifndef TOOL_SOURCES_AGENT_PRELOAD_H
#define TOOL_SOURCES_AGENT_PRELOAD_H

#include "tool/sources/launch/run.h"

extern const struct recorder agent_source;

/* The path of one of chiri's own libraries, for the caller to free; or NULL. */
char *preload_find_library(const char *name, struct error *error);

#endif
