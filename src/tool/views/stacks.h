/* What every thread is doing, from the end of a profile of wall time. */
#ifndef TOOL_VIEWS_STACKS_H
#define TOOL_VIEWS_STACKS_H

#include "tool/analysis/moment.h"
#include "tool/util/terminal.h"

/* Threads with equal stacks are grouped, and those that a lock joins come first. */
void stacks_print(const struct terminal *terminal, const struct profile *profile,
                  const struct moment *moment);

void stacks_print_json(FILE *stream, const struct profile *profile, const struct moment *moment);

#endif
