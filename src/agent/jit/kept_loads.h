/* The records of the code that is registered now, by key. They are not on the program's heap, so
 * that heap profiles and leak checkers never see them. The caller holds the journal's lock. */
#ifndef AGENT_JIT_KEPT_LOADS_H
#define AGENT_JIT_KEPT_LOADS_H

#include "common/spool/jit.h"

/* Room for a record, or NULL. Its time is set: long before any session, and after the others'. */
struct jit_load_record *kept_loads_add(uint64_t key, size_t size);
void kept_loads_move(uint64_t key, uint64_t address);
void kept_loads_remove(uint64_t key);
/* In no particular order. */
void kept_loads_visit(void (*visit)(const struct jit_load_record *record, size_t size));

#endif
