#include "agent/guest/system_call_wrapper.h"

#include <errno.h>
#include <sched.h>

#include "agent/guest/credentials.h"
#include "agent/guest/prctl.h"
#include "agent/guest/seccomp.h"
#include "agent/guest/signal_action.h"
#include "agent/guest/signal_mask.h"
#include "agent/guest/signal_stack.h"
#include "agent/runtime/export.h"
#include "agent/runtime/lifecycle.h"
#include "agent/runtime/memory.h"
#include "agent/runtime/signals.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

/* With all its arguments named, the wrapper ends in a jump and leaves no frame: the program may be
 * about to clone. */
EXPORTED system_call_function wrapped_syscall __asm__("syscall");

struct kernel_action {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

system_call_function *system_call_original;
system_call_function *system_call_mapping_hook;

void system_call_find_original(void)
{
    system_call_original = (system_call_function *)export_find_next("syscall");
}

static long exchange_action(const struct kernel_action *given, struct kernel_action *old)
{
    struct sigaction action = { 0 };
    struct sigaction before;
    if (given) {
        action.sa_handler = given->handler;
        action.sa_flags = (int)given->flags;
        *signals_word(&action.sa_mask) = given->mask;
    }
    signal_action_exchange(given ? &action : NULL, &before);
    if (old)
        *old = (struct kernel_action){ .handler = before.sa_handler,
                                       .flags = (unsigned)before.sa_flags,
                                       .mask = *signals_word(&before.sa_mask) };
    return 0;
}

/* Programs pass bad addresses to these calls on purpose, to learn whether they are mapped. */
static bool is_bad_address(long address)
{
    uint64_t word;
    return address && signals_number() && !memory_read(address, &word, sizeof word);
}

__attribute__((noinline)) static long call_for_signals(long number, long first, long second,
                                                       long third, long size)
{
    long result;
    if (number == SYS_sigaltstack && !is_bad_address(first))
        result = signal_stack_system_call((const stack_t *)first, (stack_t *)second);
    else if (number == SYS_sigaltstack || size != sizeof(uint64_t) || is_bad_address(second))
        result = SYSTEM_CALL(number, first, second, third, size);
    else if (number == SYS_rt_sigprocmask)
        result = signal_mask_system_call((int)first, (const uint64_t *)second, (uint64_t *)third);
    else
        result =
            exchange_action((const struct kernel_action *)second, (struct kernel_action *)third);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : result;
}

/* None of these has a sixth argument. */
__attribute__((noinline)) static long call_for_credentials(long number, long first, long second,
                                                           long third, long fourth, long fifth)
{
    bool is_suspended = credentials_change_by(number, first, second) && credentials_before_change();
    long result = system_call_original(number, first, second, third, fourth, fifth, 0);
    credentials_after_change(is_suspended);
    return result;
}

__attribute__((noinline)) static long call_prctl(long request, long first, long second, long third,
                                                 long fourth)
{
    long result;
    if (prctl_intercept((int)request, first, second, third, fourth, &result))
        return result;
    return call_for_credentials(SYS_prctl, request, first, second, third, fourth);
}

__attribute__((noinline)) static long call_to_close(long number, long first, long second,
                                                    long third)
{
    long result = system_call_original(number, first, second, third, 0, 0, 0);
    private_files_after_close();
    return result;
}

long wrapped_syscall(long number, long first, long second, long third, long fourth, long fifth,
                     long sixth)
{
    if (UNLIKELY(!system_call_original))
        system_call_find_original();
    if (UNLIKELY(number == SYS_rt_sigprocmask || number == SYS_sigaltstack ||
                 (number == SYS_rt_sigaction && (int)first && (int)first == signals_number())))
        return call_for_signals(number, first, second, third, fourth);
    if (UNLIKELY(number == SYS_prctl))
        return call_prctl(first, second, third, fourth, fifth);
    if (UNLIKELY(number == SYS_clone && (first & (CLONE_FILES | CLONE_THREAD)) == CLONE_FILES))
        private_files_note_sharing();
    if (UNLIKELY(number == SYS_close || number == SYS_close_range || number == SYS_dup3))
        return call_to_close(number, first, second, third);
    if (UNLIKELY(number == SYS_seccomp))
        seccomp_before_call(number, first, second, third);
    if (number != SYS_futex && UNLIKELY(credentials_change_by(number, first, second)))
        return call_for_credentials(number, first, second, third, fourth, fifth);
    if (UNLIKELY(number == SYS_exit))
        lifecycle_before_raw_exit();
    if (UNLIKELY(system_call_mapping_hook) && (number == SYS_mmap || number == SYS_munmap ||
                                               number == SYS_mremap || number == SYS_mprotect))
        return system_call_mapping_hook(number, first, second, third, fourth, fifth, sixth);
    return system_call_original(number, first, second, third, fourth, fifth, sixth);
}
