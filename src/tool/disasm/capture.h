/* Stores in a profile what annotate will need once the binaries are gone. Call these after the
 * samples have been added. */
#ifndef TOOL_DISASM_CAPTURE_H
#define TOOL_DISASM_CAPTURE_H

#include "tool/symbols/symbolizer.h"

/* The machine code of the native functions on sampled stacks, hottest first and within a budget,
 * with its lines and the names of its targets. It also names the targets of the generated code that
 * the profile already has, and adds hints about stripped modules. */
void capture_code(struct profile *profile, struct symbolizer *symbolizer);

/* For a profile that lacks some code of one function, because it was imported or the budget was
 * spent: adds that from the binary, if one with the right build id is at hand. */
void capture_missing_code(struct profile *profile, function_id function);

/* The size and hash of each source file that a frame names, and with `embed` its text. */
void capture_sources(struct profile *profile, bool embed);

#endif
