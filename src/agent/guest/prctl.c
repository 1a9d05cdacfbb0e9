#include "agent/guest/prctl.h"

#include <errno.h>
#include <linux/prctl.h>

#include "agent/guest/credentials.h"
#include "agent/guest/seccomp.h"
#include "agent/runtime/real_libc.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/thread.h"
#include "common/base/system_call.h"

typedef int prctl_function(int, long, long, long, long);
EXPORTED prctl_function prctl;
DEFINE_NEXT(prctl)

enum { RESTORER_BYTES = 16 };

/* Stands in when the program gives none, so that the agent's own calls can pass. */
static THREAD_LOCAL volatile char own_selector;

void prctl_forget_dispatch(void)
{
    system_call_selector = NULL;
    signals_set_refused(false);
}

static void give_up_time_stamps(void)
{
    real_libc_avoid_vdso();
    struct thread *thread = thread_enter();
    if (thread) {
        FEATURES_CALL(give_up_time_stamps, thread);
        thread_leave(thread);
    }
}

/* A last sample may be delivered as this returns. */
static void refuse_signals(bool is_refused)
{
    if (is_refused == signals_are_refused())
        return;
    uint64_t mask = signals_block_all();
    struct thread *thread = thread_enter();
    signals_set_refused(is_refused);
    if (thread) {
        if (is_refused)
            FEATURES_CALL(pause_signals, thread);
        else
            FEATURES_CALL(resume_signals, thread);
        thread_leave(thread);
    }
    signals_restore(mask);
}

/* The handler ends in a system call of libc's, for which it cannot open the selector. */
static bool dispatches_handlers_return(long mode, uintptr_t start, uintptr_t size)
{
    struct {
        uintptr_t handler, flags, restorer, mask;
    } action = { 0 };
    SYSTEM_CALL(SYS_rt_sigaction, signals_number(), NULL, &action, sizeof action.mask);
    bool is_inside =
        action.restorer - start < size && action.restorer + RESTORER_BYTES - start < size;
    /* In the later modes the range is what is dispatched, and not what is spared. */
    return mode == PR_SYS_DISPATCH_ON ? !is_inside : is_inside;
}

static long set_dispatch(long mode, uintptr_t start, uintptr_t size, volatile char *selector)
{
    bool is_on = mode != PR_SYS_DISPATCH_OFF;
    bool was_refused = signals_are_refused();
    bool is_refused = is_on && dispatches_handlers_return(mode, start, size);
    if (is_on && !selector) {
        own_selector = SYSCALL_DISPATCH_FILTER_BLOCK;
        selector = &own_selector;
    }
    real_libc_avoid_vdso();
    refuse_signals(was_refused || is_refused);
    uint64_t mask = signals_block_all();
    long result = SYSTEM_CALL(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, mode, start, size, selector);
    if (result == 0)
        system_call_selector = selector;
    signals_restore(mask);
    refuse_signals(result == 0 ? is_refused : was_refused);
    return result;
}

bool prctl_intercept(int request, long first, long second, long third, long fourth, long *result)
{
    seccomp_before_call(SYS_prctl, request, first, second);
    int saved_errno = errno;
    if (request == PR_SET_TSC && first == PR_TSC_SIGSEGV)
        give_up_time_stamps();
    /* The child of a vfork has no clocks, and its parent's thread-local storage. */
    bool is_made =
        request == PR_SET_SYSCALL_USER_DISPATCH && signals_number() && !session_is_borrowed();
    long failure = is_made ? -set_dispatch(first, second, third, (volatile char *)fourth) : 0;
    errno = failure ? (int)failure : saved_errno;
    *result = failure ? -1 : 0;
    return is_made;
}

int prctl(int request, long first, long second, long third, long fourth)
{
    long result;
    if (prctl_intercept(request, first, second, third, fourth, &result))
        return (int)result;
    bool is_suspended =
        credentials_change_by(SYS_prctl, request, first) && credentials_before_change();
    result = next_prctl()(request, first, second, third, fourth);
    credentials_after_change(is_suspended);
    return (int)result;
}
