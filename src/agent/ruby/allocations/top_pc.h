/* The pc of the frame that makes an object, in Ruby before 3.3.
 *
 * There, the simplest instructions run with the pc still on them, and all others with the pc past
 * them. Ruby adds a word to it for the hook, which is right only for the former: the hash that a
 * method returns would belong to the line of its `end`. */
#ifndef AGENT_RUBY_ALLOCATIONS_TOP_PC_H
#define AGENT_RUBY_ALLOCATIONS_TOP_PC_H

#include "common/ruby/frames.h"

/* With the GVL, and outside the agent. It may raise. */
void top_pc_prepare(void);

/* A pc that has moved past the start of the running instruction, as any other frame's has. */
uintptr_t top_pc_correct(struct stack_window *memory, const struct ruby_frame *frame);

#endif
