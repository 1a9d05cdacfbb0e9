/* From a thread's registers to a node of the spool's tree. Async-signal-safe, and for a thread
 * inside the agent. A result of 0 means that the spool had no room. */
#ifndef AGENT_RUNTIME_STACK_H
#define AGENT_RUNTIME_STACK_H

#include "agent/runtime/modules.h"
#include "common/spool/wall.h"
#include "common/unwind/footprint.h"

/* One stack on its way, as features see it. */
struct capture {
    struct thread *thread;        /* that does the work, and whose writer may be used */
    const struct thread *subject; /* whose stack it is: the same, or one that is blocked */
    const struct unwind_frame *start;
    struct stack_window *window;
    struct modules_hold hold;
    const struct unwind_module *last_module; /* that the walk has found */
    struct walk walk;
    struct weave weave; /* where features add the frames of their interpreters */
    /* Set by a feature that may weave a later walk with these same frames. */
    bool may_change;
    /* What a blocked subject waits for, by its system call. A feature may know better. */
    enum wait_kind wait;
};

/* A feature adds one when it learns to see more, so that threads that lie blocked are seen anew. */
extern _Atomic uint32_t stack_generation;

bool stack_prepare(void);
/* Pays at once for the memory that the rules of much code will fill. */
void stack_expect_large_program(void);

/* Needs a roomy stack, as the work stack is. */
spool_ref stack_capture(struct thread *thread, const struct thread *subject,
                        const struct unwind_frame *start);

/* The stack of another thread, which must not end meanwhile. It may wake, and then the result is
 * worthless but harmless. `wait` goes in and out as in struct capture. */
spool_ref stack_capture_blocked(struct thread *thread, const struct thread *subject,
                                const struct unwind_frame *start, enum wait_kind *wait);

/* For hooks: the caller's own stack, from `start` as unwind_frame_here() gave it. Moves to the work
 * stack if need be. The agent's own frames are dropped when the profile is finalized. */
spool_ref stack_capture_in_hook(struct thread *thread, const struct unwind_frame *start);

/* Right after stack_capture_in_hook(), with the same `start`. False unless the stack stays the same
 * whenever its footprint does, for as long as the thread and the session last. */
bool stack_take_footprint(struct thread *thread, const struct unwind_frame *start,
                          struct footprint *footprint);

/* `stack` with one more frame; 0 stays 0. */
static inline spool_ref stack_push(struct thread *thread, spool_ref stack, frame_word frame)
{
    return stack ? tree_child(thread->writer.spool, stack, frame) : 0;
}

#endif
