/* One function's source lines and instructions with their costs: what annotate shows, before it is
 * laid out. It needs the profile alone; the text of the lines comes from sources.h. */
#ifndef TOOL_DISASM_LISTING_H
#define TOOL_DISASM_LISTING_H

#include "tool/disasm/listing_data.h"

/* `sources` is the profile's, and both must outlive the listing. It takes time in proportion to the
 * profile's stacks. */
struct listing *listing_create(const struct profile *profile, struct sources *sources,
                               function_id function, uint32_t metric, bool with_instructions);
/* NULL is allowed. */
void listing_free(struct listing *listing);

/* "division", "memory load" and so on. */
const char *listing_delay_name(enum instruction_delay delay);

#endif
