/* Finds the rule for an address in a module, by its tables or its code. Async-signal-safe. */
#ifndef COMMON_UNWIND_LOOKUP_H
#define COMMON_UNWIND_LOOKUP_H

#include "common/unwind/rule.h"

/* Gives the rule for a frame in `module`, from the cache or into it. `saves` may be NULL. */
unwind_rule rule_find(struct unwind_cache *cache, const struct unwind_module *module,
                      struct stack_window *memory, uintptr_t pc, bool is_interrupted,
                      unwind_saves *saves);

#endif
