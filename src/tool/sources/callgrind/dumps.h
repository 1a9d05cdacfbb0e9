/* Makes a recording's profile out of callgrind's dumps. */
#ifndef TOOL_SOURCES_CALLGRIND_DUMPS_H
#define TOOL_SOURCES_CALLGRIND_DUMPS_H

#include "tool/model/profile.h"

/* The order of the metrics, in the mode's row and in the profile. */
enum { METRIC_INSTRUCTIONS, METRIC_CALLS };

/* Adds a dump to `counts`, which starts from builder_create(). */
bool instructions_read_dump(const char *path, struct profile *counts, struct error *error);

/* Adds the counts to `profile`, which has the two metrics, with their functions' code. */
void instructions_add_counts(const struct profile *counts, struct profile *profile);

#endif
