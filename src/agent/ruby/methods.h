/* Frame words for Ruby methods. Names are copied when a method is first seen, so they outlive both
 * the code and the process, and nothing is kept from the collector. All of this is
 * async-signal-safe, allocates no object, needs ruby_vm_is_readable(), and is for a thread inside
 * the agent. */
#ifndef AGENT_RUBY_METHODS_H
#define AGENT_RUBY_METHODS_H

#include "agent/ruby/context.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/merge.h"
#include "agent/runtime/thread.h"

/* Once. False when there is no memory for the caches. */
bool ruby_methods_prepare(void);

/* Where the top frame's own machine code stands, when a JIT has compiled it. */
struct ruby_jit_place {
    uintptr_t address; /* 0: it is interpreted */
    bool is_return;    /* a return address, not the next instruction to run */
};

/* The frame's method and line, or 0 when its objects cannot be read. `top` is NULL for all frames
 * but the top one, which may be half pushed. Sets `function` for a method written in C. */
frame_word ruby_methods_frame(struct thread *thread, const struct ruby_moment *moment,
                              const struct ruby_frame *frame, const struct ruby_jit_place *top,
                              struct ruby_code_range *function);

/* The rest are for event hooks, which hold the GVL at a safe point. */

/* Writes up to `room` frames of the calling thread's Ruby stack, leaf first, and returns how many.
 */
size_t ruby_methods_top_frames(struct thread *thread, frame_word *words, size_t room);

/* For a method written in C, by the class that defines it and its original name, as a c_call event
 * gives them: that has no frame yet. About a microsecond, so cache it. 0 on failure. */
frame_word ruby_methods_c_method(struct thread *thread, ruby_value class, ruby_id name);

/* The same method without a line. */
static inline frame_word ruby_word_without_line(frame_word word)
{
    return word & ~(frame_word)RUBY_MAX_LINE;
}

#endif
