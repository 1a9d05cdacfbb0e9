/* One `chiri record`: chooses the source, lets it measure, and saves the profile. */
#ifndef TOOL_SOURCES_RECORD_H
#define TOOL_SOURCES_RECORD_H

#include "tool/sources/launch/run.h"

/* Whatever the result, the caller then calls run_free(). */
bool run_record(struct run *run, struct error *error);
void run_free(struct run *run);

#endif
