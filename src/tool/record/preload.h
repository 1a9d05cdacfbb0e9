/* The runner that puts the agent inside the program. */
#ifndef TOOL_RECORD_PRELOAD_H
#define TOOL_RECORD_PRELOAD_H

#include "tool/record/run.h"

/* The path of one of chiri's own libraries, for the caller to free; or NULL. */
char *preload_find_library(const char *name, struct error *error);

/* Puts one of chiri's libraries at the front of LD_PRELOAD. The agent is there before any
 * companion is asked to prepare. */
bool preload_add(struct run *run, const char *name, struct error *error);

#endif
