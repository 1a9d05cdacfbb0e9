/* Tells what became of each function of -e call:, and which of its calls could not be seen. */
#ifndef TOOL_SOURCES_CALLS_FINDINGS_H
#define TOOL_SOURCES_CALLS_FINDINGS_H

#include "tool/sources/calls/functions.h"

/* Appends why the function has not been found so far, and what may have been meant. */
void findings_explain_absence(const struct named_function *function, struct buffer *text);

/* Adds notes to the profile. Fails, with the reasons, if none of the functions was found. */
bool findings_report(const struct call_functions *functions, struct profile *profile,
                     struct error *error);

#endif
