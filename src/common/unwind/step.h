/* One step, for a walk that has found the module and the rule itself. */
#ifndef COMMON_UNWIND_STEP_H
#define COMMON_UNWIND_STEP_H

#include "common/unwind/rule.h"

/* Follows `rule` and nothing else. With `saves` NULL, the registers that it would give are lost. */
enum unwind_result step_by_rule(const struct unwinder *unwinder, struct stack_window *stack,
                                const struct unwind_module *module, unwind_rule rule,
                                const unwind_saves *saves, struct unwind_frame *frame);

/* Tries the rule, and then all that is safe without one. `module` may be NULL.
 * `rule` is set to the one that was tried. */
enum unwind_result step_in_module(const struct unwinder *unwinder, struct stack_window *stack,
                                  const struct unwind_module *module, struct unwind_frame *frame,
                                  unwind_rule *rule);

/* Whether `address` can be a return address: it follows a call, or starts a signal's return. */
bool step_can_return_to(const struct unwinder *unwinder, struct stack_window *stack,
                        uintptr_t address);

/* The same, but the frame pointer of the frame at `address` may vouch for it instead. */
bool step_can_return_with(const struct unwinder *unwinder, struct stack_window *stack,
                          uintptr_t address, uintptr_t fp);

#endif
