/* The program's descendants, as their spools tell of them. */
#ifndef TOOL_SOURCES_AGENT_DESCENDANTS_H
#define TOOL_SOURCES_AGENT_DESCENDANTS_H

#include "tool/sources/launch/survivors.h"

/* A descendant_finder, whose context is the struct run. */
bool descendants_find(void *run, pid_t program, descendant_list *found);

#endif
