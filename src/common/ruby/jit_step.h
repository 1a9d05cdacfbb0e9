/* Leaves a frame of YJIT's code, which has no unwind tables. */
#ifndef COMMON_RUBY_JIT_STEP_H
#define COMMON_RUBY_JIT_STEP_H

#include "common/ruby/target.h"
#include "common/unwind/unwind.h"

/* As an unwinder's step_generated. Of the target it needs only the module. Fails on AArch64, where
 * the frame pointer leads the way. Not for ZJIT, which has one too, and whose frames have unused
 * slots that may still hold the return addresses of earlier calls. */
enum unwind_result ruby_jit_step(const struct ruby_target *target, const struct unwinder *unwinder,
                                 struct stack_window *stack, struct unwind_frame *frame);

#endif
