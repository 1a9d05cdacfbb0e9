/* The live heap over time, as one line of text. */
#ifndef TOOL_VIEWS_HEAP_CURVE_H
#define TOOL_VIEWS_HEAP_CURVE_H

#include "tool/model/profile.h"
#include "tool/util/terminal.h"

/* Draws the process with the highest peak. Adds nothing for a profile without a curve. */
void heap_curve_describe(const struct terminal *terminal, const struct profile *profile,
                         struct buffer *text);

#endif
