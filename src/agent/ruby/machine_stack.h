/* How much of the machine stack is left for an event hook.
 *
 * Ruby turns an overflow into an exception by jumping out of its SIGSEGV handler. A jump out of a
 * hook skips Ruby's own clean-up, which ends all tracing in that fiber, and leaves the thread
 * inside the agent. Hooks are the deepest code of each level of a recursion, so they must see it
 * coming. */
#ifndef AGENT_RUBY_MACHINE_STACK_H
#define AGENT_RUBY_MACHINE_STACK_H

#include "agent/ruby/api.h"
#include "agent/runtime/thread.h"

enum machine_stack_room {
    STACK_ROOM_PLENTY,
    /* Past Ruby's own limit, 16 KiB before the end, or on a signal stack. That is too little for
     * the work of a hook, but the program may well go on. */
    STACK_ROOM_LITTLE,
    /* An overflow is at hand, and there is just enough left to raise an exception. */
    STACK_ROOM_NONE,
};

enum { MACHINE_STACK_PLENTY_BYTES = 128 * 1024 };

enum machine_stack_room machine_stack_probe(void);

/* On a Ruby thread, in any of its fibers. */
static inline enum machine_stack_room machine_stack_room(void)
{
    const struct thread *thread = current_thread;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (LIKELY(thread && thread_stack_holds(thread, here, MACHINE_STACK_PLENTY_BYTES)) ||
        LIKELY(!ruby_api.ruby_stack_check()))
        return STACK_ROOM_PLENTY;
    return machine_stack_probe();
}

#endif
