/* Leaves a frame of YJIT's code, which has no unwind tables. */
#ifndef AGENT_RUBY_JIT_STEP_H
#define AGENT_RUBY_JIT_STEP_H

#include "common/unwind/unwind.h"

/* As an unwinder's step_generated. Fails where the frame pointer leads the way: under ZJIT, and on
 * AArch64. */
enum unwind_result ruby_jit_step(const struct unwinder *unwinder, struct stack_window *stack,
                                 struct unwind_frame *frame);

#endif
