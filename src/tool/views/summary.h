/* The one screen that record prints when the program ends. */
#ifndef TOOL_VIEWS_SUMMARY_H
#define TOOL_VIEWS_SUMMARY_H

#include <stdio.h>

#include "tool/model/profile.h"

/* `path` is where the profile was saved, for the commands that it suggests. */
void summary_print(FILE *stream, const struct profile *profile, const char *path);

#endif
