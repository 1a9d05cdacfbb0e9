#include "agent/guest/handler_stack.h"

#include "agent/runtime/signals.h"
#include "agent/runtime/switch_stack.h"
#include "agent/runtime/thread.h"
#include "common/base/system_call.h"

enum { STACK_ALIGNMENT = 16 };

struct handling {
    signal_handler *handler;
    int number;
    siginfo_t *info;
    void *context;
    uint64_t mask;
};

/* The signal's frame stays on our stack, so later ones must come to this one. A handler that jumps
 * out leaves it so until the next sample. */
static void handle_on_program_stack(void *argument)
{
    struct handling *handling = argument;
    if (SYSTEM_CALL(SYS_sigaltstack, &current_thread->program_signal_stack, NULL) < 0)
        handling->mask |= signals_bit(signals_number());
    signals_restore(handling->mask);
    handling->handler(handling->number, handling->info, handling->context);
    /* No call, which would overwrite the handler's frame: coroutine libraries jump back into it. */
    static const uint64_t all = UINT64_MAX;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &handling->mask, sizeof all);
}

__attribute__((noinline)) static void move_and_handle(int number, siginfo_t *info, void *context,
                                                      signal_handler *handler)
{
    struct handling handling = { handler, number, info, context, signals_block_all() };
    stack_t ours = thread_signal_stack(current_thread);
    stack_t theirs = current_thread->program_signal_stack;
    switch_stack(&handling, handle_on_program_stack,
                 (void *)align_down((uintptr_t)theirs.ss_sp + theirs.ss_size, STACK_ALIGNMENT));
    SYSTEM_CALL(SYS_sigaltstack, &ours, NULL);
    signals_restore(handling.mask);
}

void handler_stack_call(int number, siginfo_t *info, void *context, signal_handler *handler)
{
    const struct thread *thread = current_thread;
    if (thread && thread->program_signal_stack.ss_size && signals_number()) {
        stack_t ours = thread_signal_stack(thread);
        if ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)ours.ss_sp < ours.ss_size) {
            move_and_handle(number, info, context, handler);
            return;
        }
    }
    handler(number, info, context);
}
