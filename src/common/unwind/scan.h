/* Unwinds code that has no tables, by following its instructions to a return and noting what they
 * do to the stack. Async-signal-safe. */
#ifndef COMMON_UNWIND_SCAN_H
#define COMMON_UNWIND_SCAN_H

#include "common/unwind/rule.h"

/* Gives RULE_SCANNED, RULE_SCANNED_IN_LINK or RULE_UNKNOWN. */
unwind_rule scan_for_rule(struct stack_window *memory, uintptr_t pc, bool is_interrupted,
                          bool is_generated, unwind_saves *saves);

/* For code that is long, or that gets its sp back from a slot or a register: follows the one path
 * that skips most. Gives what scan_for_rule() does, or a rule of restore.h. */
unwind_rule scan_far_for_rule(struct stack_window *memory, uintptr_t pc, bool is_interrupted,
                              unwind_saves *saves);

/* Whether the first instructions of the function at [start, end) move sp. */
bool scan_has_prologue(struct stack_window *memory, uintptr_t start, uintptr_t end);

/* Finds how far fp lies above sp at `pc`, in the function that starts at `start`. */
bool scan_for_fp(struct stack_window *memory, uintptr_t start, uintptr_t pc, intptr_t *distance);

#endif
