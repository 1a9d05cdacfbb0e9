/* Stores in a profile what annotate will need once the binaries are gone. Call these after the
 * samples have been added. */
#ifndef TOOL_DISASM_CAPTURE_H
#define TOOL_DISASM_CAPTURE_H

#include "tool/symbols/symbolizer.h"

/* The machine code of the sampled native functions, with its lines and the names of its targets. */
void capture_code(struct profile *profile, struct symbolizer *symbolizer);

/* The size and hash of each source file that a frame names, and with `embed` its text. */
void capture_sources(struct profile *profile, bool embed);

#endif
