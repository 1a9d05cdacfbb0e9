/* What the VM is doing at this moment, and so how its memory may be read. Async-signal-safe. */
#ifndef AGENT_RUBY_MOMENT_H
#define AGENT_RUBY_MOMENT_H

#include "common/ruby/methods.h"

enum ruby_whereabouts {
    RUBY_IN_VM_CODE,    /* the calling thread, stopped in libruby or JIT code */
    RUBY_IN_OTHER_CODE, /* the calling thread, anywhere */
    RUBY_ELSEWHERE,     /* another thread, or one whose context may be stale */
};

struct ruby_moment ruby_moment_now(struct stack_window *memory, const struct ruby_context *context,
                                   enum ruby_whereabouts whereabouts);

/* For a caller that holds the GVL at a safe point. */
struct ruby_moment ruby_moment_at_safe_point(void);

#endif
