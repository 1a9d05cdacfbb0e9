#include "agent/guest/signal_handler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "agent/guest/signal_action.h"
#include "agent/guest/signal_mask.h"
#include "agent/guest/signal_stack.h"
#include "agent/runtime/lines.h"
#include "agent/runtime/modules.h"
#include "agent/runtime/real_libc.h"
#include "agent/runtime/replacement.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/thread.h"

enum { SIGNALS_BETWEEN_NAME_CHECKS = 256 };

static bool is_shared_with_go;

struct delivery {
    enum signal_cause cause;
    ucontext_t *context;
};

static void deliver(void *argument)
{
    const struct delivery *delivery = argument;
    int saved_errno = errno;
    signal_stack_take_back(delivery->context);
    if (sandbox_allows(SANDBOX_THREAD_FLAGS))
        real_libc_check_counter();
    struct thread *thread = thread_enter();
    if (thread) {
        replacement_poll(thread, 0);
        uint32_t seen = ++thread->signals_seen;
        if ((seen & (seen - 1)) == 0 || seen % SIGNALS_BETWEEN_NAME_CHECKS == 0)
            thread_describe(thread);
        FEATURES_CALL(on_signal, thread, delivery->cause, delivery->context);
        thread_leave(thread);
    }
    errno = saved_errno;
}

/* A handler inherits the flag by which a program makes unaligned accesses fault. Its return puts
 * that back. */
static inline void allow_unaligned_access(void)
{
#if defined(__x86_64__)
    enum { ALIGNMENT_CHECK = 1 << 18 };
    uint64_t flags = __builtin_ia32_readeflags_u64();
    if (UNLIKELY(flags & ALIGNMENT_CHECK))
        __builtin_ia32_writeeflags_u64(flags & ~(uint64_t)ALIGNMENT_CHECK);
#endif
}

/* This may stand on a nearly full stack of the program's, so it does no work before it leaves. */
static void handle_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    allow_unaligned_access();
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

void signal_handler_remove(void)
{
    if (signals_number())
        signal_action_give_back();
    signals_set_number(0);
}

void signal_handler_install(bool is_recorded)
{
    is_shared_with_go = modules_program_is_go();
    int number = choose_signal(is_recorded);
    signal_action_take_over(number, handle_signal);
    signals_set_number(number);
    signal_mask_adopt(0);
}
