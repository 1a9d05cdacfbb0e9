/* The frames by which a runtime reaches main() or a thread's function. */
#ifndef TOOL_ANALYSIS_STARTUP_H
#define TOOL_ANALYSIS_STARTUP_H

#include "tool/model/profile.h"

/* For each function, whether it is one of them when only others of them are above it. The caller
 * frees the array. */
bool *startup_functions(const struct profile *profile);

#endif
