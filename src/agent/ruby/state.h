/* What the Ruby feature keeps for each thread. */
#ifndef AGENT_RUBY_STATE_H
#define AGENT_RUBY_STATE_H

#include "agent/runtime/thread.h"
#include "common/ruby/lock.h"

struct ruby_thread_state {
    frame_word vm_start; /* the start of the VM's module, as a walk gives it; 0 until needed */
    struct ruby_waiter waiter; /* as last seen by the thread that watches for waits */
    uint32_t ticket;           /* that the thread has yet to answer, or 0 */
};

static inline struct ruby_thread_state *ruby_state_of(const struct thread *thread)
{
    return THREAD_STATE((struct thread *)thread, FEATURE_RUBY, struct ruby_thread_state);
}

#endif
