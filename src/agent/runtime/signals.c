#include "agent/runtime/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "agent/runtime/exec.h"
#include "agent/runtime/lines.h"
#include "agent/runtime/modules.h"
#include "agent/runtime/signal_action.h"
#include "agent/runtime/signal_mask.h"
#include "agent/runtime/signal_send.h"
#include "agent/runtime/signal_stack.h"
#include "agent/runtime/system_call_wrapper.h"
#include "agent/runtime/thread.h"
#include "common/base/system_call.h"

enum { SI_CODE_TRAP_PERF = 6, SIGNALS_BETWEEN_NAME_CHECKS = 256 };

static int our_signal;
static bool is_shared_with_go;

int signals_number(void)
{
    return our_signal;
}

uint64_t signals_change_mask(int how, uint64_t mask)
{
    uint64_t before = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

uint64_t signals_block_all(void)
{
    return signals_change_mask(SIG_SETMASK, UINT64_MAX);
}

void signals_restore(uint64_t mask)
{
    signals_change_mask(SIG_SETMASK, mask);
}

bool signals_are_ours(const siginfo_t *info, enum signal_cause *cause)
{
    *cause = SIGNAL_FROM_PERF;
    if (info->si_signo != our_signal)
        return false;
    if (info->si_code == SI_TIMER) {
        uint64_t offset = (uintptr_t)info->si_value.sival_ptr - SIGNALS_COOKIE;
        *cause = (enum signal_cause)offset;
        return offset <= SIGNAL_TO_JOIN;
    }
    if (our_signal == SIGURG)
        return info->si_code == POLL_IN;
    /* si_perf_data, which libc's headers may lack, follows the address. */
    uint64_t data;
    memcpy(&data, (const char *)info + offsetof(siginfo_t, si_addr) + sizeof(void *), sizeof data);
    return info->si_code == SI_CODE_TRAP_PERF && data == SIGNALS_COOKIE;
}

struct delivery {
    enum signal_cause cause;
    const ucontext_t *context;
};

static void deliver(void *argument)
{
    const struct delivery *delivery = argument;
    int saved_errno = errno;
    struct thread *thread = thread_enter();
    if (thread) {
        uint32_t seen = ++thread->signals_seen;
        if ((seen & (seen - 1)) == 0 || seen % SIGNALS_BETWEEN_NAME_CHECKS == 0)
            thread_describe(thread);
        FEATURES_CALL(on_signal, thread, delivery->cause, delivery->context);
        thread_leave(thread);
    }
    errno = saved_errno;
}

/* This may stand on a nearly full stack of the program's, so it does no work before it leaves. */
static void handle_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    struct delivery delivery = { .context = context };
    if (!signals_are_ours(info, &delivery.cause)) {
        signal_action_forward(info, context);
        return;
    }
    struct thread *thread = current_thread;
    if (!thread && session->epoch && (thread = thread_self_in_handler()))
        signal_stack_keep_after_handler(context);
    if (thread && !thread->is_busy)
        thread_call_on_work_stack(thread, deliver, &delivery);
    else if (thread && delivery.cause != SIGNAL_TO_JOIN)
        thread->has_deferred_signal = true;
    /* Go's own SIGURG is dropped while ours is pending, and Go sends no other until one comes. */
    if (is_shared_with_go)
        signal_action_call_handler(info, context);
}

/* Before Linux 5.18 a perf event's SIGTRAP kills a thread that has it blocked. */
static bool kernel_defers_traps(void)
{
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    uint64_t major;
    uint64_t minor;
    const char *rest = lines_parse_number(system.release, 10, &major);
    lines_parse_number(rest + (*rest == '.'), 10, &minor);
    return major > 5 || (major == 5 && minor >= 18);
}

static bool read_tracer(const char *line, void *is_traced)
{
    static const char key[] = "TracerPid:\t";
    if (strncmp(line, key, strlen(key)) != 0)
        return true;
    *(bool *)is_traced = line[strlen(key)] != '0';
    return false;
}

/* A perf event raises SIGTRAP directly, but any other signal by way of a second interrupt, which
 * costs a quarter more in a virtual machine. A stray SIGTRAP is fatal, however, and a stray SIGURG
 * is not. So SIGTRAP is only for where the wrappers see every change of its action and no debugger
 * is listening. Go's runtime makes its own system calls. */
static int choose_signal(bool is_recorded)
{
    const char *wish = secure_getenv("CHIRI_SIGNAL");
    if (!is_recorded || (wish && strcmp(wish, "URG") == 0) || !kernel_defers_traps() ||
        is_shared_with_go)
        return SIGURG;
    bool is_traced = true;
    char line[64];
    lines_read("/proc/self/status", line, sizeof line, read_tracer, &is_traced);
    return is_traced ? SIGURG : SIGTRAP;
}

void signals_find_originals(void)
{
    signal_action_find_originals();
    signal_mask_find_originals();
    signal_send_find_originals();
    system_call_find_original();
    exec_find_originals();
}

void signals_give_back(void)
{
    if (our_signal)
        signal_action_give_back();
    our_signal = 0;
}

void signals_prepare(bool is_recorded)
{
    is_shared_with_go = modules_program_is_go();
    int number = choose_signal(is_recorded);
    signal_action_take_over(number, handle_signal);
    our_signal = number;
    signal_mask_adopt(0);
}
