#include "agent/guest/signal_stack.h"

#include <errno.h>
#include <sys/auxv.h>

#include "agent/guest/signal_action.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/thread.h"
#include "common/base/system_call.h"

/* AT_MINSIGSTKSZ is the size of a signal's frame, where the kernel says so. */
enum { USUAL_FRAME_BYTES = 4096, HANDLER_BYTES = 2048 };
/* SS_AUTODISARM, which libc's headers lack. */
enum { DISARMS_ITSELF = INT_MIN };

void signal_stack_keep_after_handler(ucontext_t *context)
{
    if (context->uc_stack.ss_size == 0)
        context->uc_stack = thread_signal_stack(current_thread);
}

void signal_stack_take_back(ucontext_t *context)
{
    const stack_t *theirs = &current_thread->program_signal_stack;
    if (LIKELY(!theirs->ss_size || context->uc_stack.ss_sp != theirs->ss_sp))
        return;
    struct unwind_frame interrupted;
    unwind_frame_from_context(&interrupted, context);
    if (interrupted.sp - (uintptr_t)theirs->ss_sp <= theirs->ss_size)
        return;
    /* The handler's return alone would not do: a stack that is in use cannot be replaced. */
    context->uc_stack = thread_signal_stack(current_thread);
    SYSTEM_CALL(SYS_sigaltstack, &context->uc_stack, NULL);
}

static bool has_room_for_two_signals(const stack_t *stack)
{
    int saved_errno = errno;
    size_t frame_bytes = getauxval(AT_MINSIGSTKSZ);
    errno = saved_errno;
    return stack->ss_size >= 2 * (frame_bytes ? frame_bytes : USUAL_FRAME_BYTES) + HANDLER_BYTES;
}

/* The kernel judges the program's stack, and then gets ours back. One that disarms itself is for
 * handlers that switch away and return later, which only the kernel can follow. */
static long set_stack(struct thread *thread, stack_t wanted, stack_t *before)
{
    stack_t ours = thread_signal_stack(thread);
    bool is_none = wanted.ss_flags & SS_DISABLE;
    if (!is_none && !has_room_for_two_signals(&wanted))
        signal_action_spare_alternate_stacks();
    uint64_t mask = signals_block_all();
    long result = SYSTEM_CALL(SYS_sigaltstack, &wanted, before);
    if (result == 0) {
        bool is_kept = !is_none && (wanted.ss_flags & DISARMS_ITSELF);
        if (!is_kept)
            SYSTEM_CALL(SYS_sigaltstack, &ours, NULL);
        wanted.ss_flags = 0;
        thread->program_signal_stack = is_none || is_kept ? (stack_t){ 0 } : wanted;
    }
    signals_restore(mask);
    return result;
}

long signal_stack_system_call(const stack_t *stack, stack_t *old)
{
    struct thread *thread = current_thread;
    if (!thread)
        return SYSTEM_CALL(SYS_sigaltstack, stack, old);
    stack_t theirs = thread_program_signal_stack(thread);
    long result = stack && signals_number() && !session_is_borrowed()
                      ? set_stack(thread, *stack, old)
                      : SYSTEM_CALL(SYS_sigaltstack, stack, old);
    if (result == 0 && old && thread_owns_signal_stack(thread, old))
        *old = theirs;
    return result;
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    long result = signal_stack_system_call(stack, old);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : 0;
}
