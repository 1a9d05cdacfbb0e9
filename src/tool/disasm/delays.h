/* Traces samples back to the slow instructions that they most likely waited for. */
#ifndef TOOL_DISASM_DELAYS_H
#define TOOL_DISASM_DELAYS_H

#include "tool/disasm/listing.h"

/* Sets `blamed` and `waits_for`, and takes the `delay` from each instruction that has no notable
 * blame. `interrupted` has the cost of the samples taken right before each instruction; it is NULL
 * for costs that were not sampled. */
void delays_blame(struct listing *listing, const int64_t *interrupted);

#endif
