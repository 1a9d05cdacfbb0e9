/* What the Ruby feature keeps for each thread. */
#ifndef AGENT_RUBY_STATE_H
#define AGENT_RUBY_STATE_H

#include "agent/runtime/thread.h"

/* The last wait that a thread was seen in. */
struct ruby_wait {
    uintptr_t thread; /* Ruby's structure, or 0 when it ran none */
    uintptr_t lock;
    bool is_queued; /* for that lock */
};

struct ruby_thread_state {
    frame_word vm_start;   /* the start of the VM's module, as a walk gives it; 0 until needed */
    struct ruby_wait wait; /* only the thread that watches for waits uses it */
    uint32_t ticket;       /* that the thread has yet to answer, or 0 */
};

static inline struct ruby_thread_state *ruby_state_of(const struct thread *thread)
{
    return THREAD_STATE((struct thread *)thread, FEATURE_RUBY, struct ruby_thread_state);
}

#endif
