/* Tells the user how to get the names and lines that a profile lacks. */
#ifndef TOOL_DISASM_HINTS_H
#define TOOL_DISASM_HINTS_H

#include "tool/disasm/weights.h"
#include "tool/symbols/symbolizer.h"

/* Adds a note for each stripped module that holds a notable share of the leaves. */
void hints_add(struct profile *profile, const struct symbolizer *symbolizer,
               const struct weight *frames, size_t frame_count);

#endif
