/* What a profile holds, and what is known about its run. */
#ifndef TOOL_VIEWS_INFO_H
#define TOOL_VIEWS_INFO_H

#include "tool/model/profile.h"
#include "tool/util/terminal.h"

/* Leaves out the warnings, which whoever opened the profile has shown. */
void info_print(const struct terminal *terminal, const struct profile *profile);
void info_print_json(FILE *stream, const struct profile *profile);

#endif
