#include "agent/ruby/interrupts.h"

#include "agent/ruby/vm.h"
#include "common/ruby/frames.h"

/* Bits of a context's interrupt mask. Those by which Ractors stop each other are left alone. */
enum {
    INTERRUPT_THREAD_SWITCH = 0x01,
    INTERRUPT_RAISE_OR_KILL = 0x02,
    INTERRUPT_POSTPONED_JOB = 0x04,
    INTERRUPT_SIGNAL = 0x08,
};

static uint32_t *find_mask(void)
{
    struct ruby_context context;
    if (!ruby_context_read(&ruby_vm.target, &ruby_probed_memory,
                           (uintptr_t)__builtin_thread_pointer(), &context))
        return NULL;
    struct ruby_context *own =
        *(struct ruby_context **)(context.thread + ruby_vm.target.layout.thread_context);
    return &own->interrupt_mask;
}

ruby_value ruby_call_uninterrupted(ruby_value (*function)(ruby_value), ruby_value argument)
{
    uint32_t *mask = find_mask();
    uint32_t earlier_mask = mask ? *mask : 0;
    if (mask)
        *mask |= INTERRUPT_THREAD_SWITCH | INTERRUPT_RAISE_OR_KILL | INTERRUPT_POSTPONED_JOB |
                 INTERRUPT_SIGNAL;
    ruby_value earlier_error = ruby_api.rb_errinfo();
    int has_raised = 0;
    ruby_value result = ruby_api.rb_protect(function, argument, &has_raised);
    if (mask)
        *mask = earlier_mask;
    if (has_raised)
        ruby_api.rb_set_errinfo(earlier_error);
    return has_raised ? false : result;
}
