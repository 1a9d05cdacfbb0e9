#include "agent/runtime/signal_stack.h"

#include <errno.h>
#include <sys/auxv.h>

#include "agent/runtime/signal_action.h"
#include "common/base/system_call.h"

/* AT_MINSIGSTKSZ is the size of a signal's frame, where the kernel says so. */
enum { USUAL_FRAME_BYTES = 4096, HANDLER_BYTES = 2048 };

static const stack_t no_stack = { .ss_flags = SS_DISABLE };

static stack_t present_stack(void)
{
    stack_t present = no_stack;
    SYSTEM_CALL(SYS_sigaltstack, NULL, &present);
    return present;
}

static bool is_ours(const struct thread *thread, const stack_t *stack)
{
    return thread && !(stack->ss_flags & SS_DISABLE) &&
           stack->ss_sp == thread_signal_stack(thread).ss_sp;
}

void signal_stack_provide(const struct thread *thread)
{
    stack_t ours = thread_signal_stack(thread);
    if (present_stack().ss_flags & SS_DISABLE)
        SYSTEM_CALL(SYS_sigaltstack, &ours, NULL);
}

void signal_stack_withdraw(const struct thread *thread)
{
    stack_t present = present_stack();
    if (is_ours(thread, &present))
        SYSTEM_CALL(SYS_sigaltstack, &no_stack, NULL);
}

void signal_stack_keep_after_handler(ucontext_t *context)
{
    if (context->uc_stack.ss_size == 0)
        context->uc_stack = thread_signal_stack(current_thread);
}

static bool has_room_for_two_signals(const stack_t *stack)
{
    int saved_errno = errno;
    size_t frame_bytes = getauxval(AT_MINSIGSTKSZ);
    errno = saved_errno;
    return stack->ss_size >= 2 * (frame_bytes ? frame_bytes : USUAL_FRAME_BYTES) + HANDLER_BYTES;
}

long signal_stack_system_call(const stack_t *stack, stack_t *old)
{
    const struct thread *thread = current_thread;
    stack_t wanted = stack ? *stack : no_stack;
    if (thread && stack && (wanted.ss_flags & SS_DISABLE))
        wanted = thread_signal_stack(thread);
    else if (thread && stack && !has_room_for_two_signals(&wanted))
        signal_action_spare_alternate_stacks();
    long result = SYSTEM_CALL(SYS_sigaltstack, stack ? &wanted : NULL, old);
    if (result == 0 && old && is_ours(thread, old))
        *old = no_stack;
    return result;
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    long result = signal_stack_system_call(stack, old);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : 0;
}
