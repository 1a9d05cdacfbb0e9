#include "agent/runtime/signal_stack.h"

#include <errno.h>
#include <sys/auxv.h>

#include "agent/runtime/signal_action.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/switch_stack.h"
#include "common/base/system_call.h"

/* AT_MINSIGSTKSZ is the size of a signal's frame, where the kernel says so. */
enum { USUAL_FRAME_BYTES = 4096, HANDLER_BYTES = 2048, STACK_ALIGNMENT = 16 };
/* SS_AUTODISARM, which libc's headers lack. */
enum { DISARMS_ITSELF = INT_MIN };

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

static stack_t program_stack(const struct thread *thread)
{
    return thread->program_signal_stack.ss_size ? thread->program_signal_stack : no_stack;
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
    stack_t theirs = program_stack(thread);
    if (is_ours(thread, &present))
        SYSTEM_CALL(SYS_sigaltstack, &theirs, NULL);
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
    stack_t theirs = program_stack(thread);
    long result = stack && signals_number() && !session_is_borrowed()
                      ? set_stack(thread, *stack, old)
                      : SYSTEM_CALL(SYS_sigaltstack, stack, old);
    if (result == 0 && old && is_ours(thread, old))
        *old = theirs;
    return result;
}

struct handling {
    signal_handler *handler;
    int number;
    siginfo_t *info;
    void *context;
    uint64_t mask;
};

/* The signal's frame stays on our stack, so later ones must come to this one. A handler that jumps
 * out leaves it so. */
static void handle_on_program_stack(void *argument)
{
    struct handling *handling = argument;
    if (SYSTEM_CALL(SYS_sigaltstack, &current_thread->program_signal_stack, NULL) < 0)
        handling->mask |= signals_bit(signals_number());
    signals_restore(handling->mask);
    handling->handler(handling->number, handling->info, handling->context);
    handling->mask = signals_block_all();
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

void signal_stack_call(int number, siginfo_t *info, void *context, signal_handler *handler)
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

EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    long result = signal_stack_system_call(stack, old);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : 0;
}
