/* Whole stacks, one after another, as pprof's traces prints them. */
#ifndef TOOL_VIEWS_TRACES_H
#define TOOL_VIEWS_TRACES_H

#include "tool/model/profile.h"
#include "tool/util/terminal.h"

/* The `limit` heaviest in the default metric, or all for 0; innermost frame first. Stacks that have
 * the same functions and labels are one. */
bool traces_print(const struct terminal *terminal, const struct profile *profile, size_t limit,
                  struct error *error);

#endif
