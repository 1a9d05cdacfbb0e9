/* The VM's events, as a hook gets them that rb_add_event_hook2() has added. */
#ifndef AGENT_RUBY_EVENTS_H
#define AGENT_RUBY_EVENTS_H

#include "common/ruby/layout.h"

enum {
    EVENT_CALL = 0x08,
    EVENT_RETURN = 0x10,
    EVENT_C_CALL = 0x20,
    EVENT_C_RETURN = 0x40,
    EVENT_RAISE = 0x80,
    EVENT_THREAD_END = 0x800,
    /* These leave JIT code alone. Their hooks must not allocate or run Ruby code. */
    EVENT_NEW_OBJECT = 0x100000,
    EVENT_FREE_OBJECT = 0x200000,
    EVENT_END_OF_MARKING = 0x800000,

    HOOK_IS_SAFE = 0x01,
    HOOK_TAKES_RAW_EVENT = 0x04,
};

struct ruby_event { /* the first fields of rb_trace_arg_t */
    uint32_t kind;
    const struct ruby_context *context;
    const struct ruby_control_frame *frame;
    ruby_value self;
    ruby_id name;
    ruby_id called_name;
    ruby_value class;
    ruby_value object; /* that is made or freed */
};

typedef void ruby_event_hook(ruby_value unused, const struct ruby_event *event);

/* For a frame of the thread that the hook runs on. */
static inline const struct ruby_environment *
ruby_environment_of(const struct ruby_control_frame *frame)
{
    return (const struct ruby_environment *)(frame->environment -
                                             offsetof(struct ruby_environment, flags));
}

#endif
