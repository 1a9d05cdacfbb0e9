/* The program's anonymous mappings, which unlike blocks can be given back in parts. A lock guards
 * them, as it does in the kernel, so these are for a thread inside the agent. */
#ifndef AGENT_HEAP_MAPPINGS_H
#define AGENT_HEAP_MAPPINGS_H

#include "agent/heap/balance.h"

/* For any thread at any time. */
uint64_t mappings_moment(void);

/* False for want of memory. Without a tally, it is address space that is only reserved. */
bool mappings_add(uintptr_t start, uintptr_t end, struct spool_tally *tally);
/* Frees what lies in [start, end) of the mappings that were added before `moment`. Returns whether
 * any of it was in use. */
bool mappings_remove(struct account *account, uintptr_t start, uintptr_t end, uint64_t moment);

/* Whether some of [start, end) is only reserved. */
bool mappings_has_unused(uintptr_t start, uintptr_t end);
/* Allocates for `tally` what is only reserved of [start, end). With NULL, takes that back. */
void mappings_set_use(struct account *account, uintptr_t start, uintptr_t end,
                      struct spool_tally *tally);

/* For when no other thread uses them. */
void mappings_clear(void);

#endif
