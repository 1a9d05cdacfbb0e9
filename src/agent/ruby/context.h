/* Finds a thread's execution context, and what the VM is doing at this moment. Async-signal-safe,
 * but for the functions that learn. */
#ifndef AGENT_RUBY_CONTEXT_H
#define AGENT_RUBY_CONTEXT_H

#include "agent/ruby/read.h"
#include "common/spool/ruby.h"

/* Looks through libruby's thread-local storage for the calling thread's context. Needs the GVL. */
bool ruby_context_learn_slot(uintptr_t storage, size_t size, size_t module_id);
/* Finds where a Ractor says which thread holds its GVL. Needs the GVL, and lets go of it once. */
bool ruby_context_learn_lock(void);

/* The context that a thread last ran, by its thread pointer. A native thread outlives its Ruby
 * thread, so this may be a stale one; it is only known to have the shape of a context. */
bool ruby_context_read(struct stack_window *memory, uintptr_t thread_pointer,
                       struct ruby_context *context);

/* How far the heap can be trusted while one stack is read. */
struct ruby_moment {
    enum ruby_care care;
    /* Objects seen alive in this era or a later one have not been freed or moved since. */
    uint64_t era;
    bool is_collecting; /* the thread is running the collector */
    enum ruby_gc_phase phase;
};

enum ruby_whereabouts {
    RUBY_IN_VM_CODE,    /* the calling thread, stopped in libruby or JIT code */
    RUBY_IN_OTHER_CODE, /* the calling thread, anywhere */
    RUBY_ELSEWHERE,     /* another thread, or one whose context may be stale */
};

struct ruby_moment ruby_moment_now(struct stack_window *memory, const struct ruby_context *context,
                                   enum ruby_whereabouts whereabouts);

/* The address of the word that says which thread holds a Ractor's GVL. */
uintptr_t ruby_context_lock_of(uintptr_t ractor);

/* For a caller that holds the GVL at a safe point. */
struct ruby_moment ruby_moment_at_safe_point(void);

#endif
