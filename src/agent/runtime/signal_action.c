#include "agent/runtime/signal_action.h"

#include "agent/runtime/export.h"
#include "agent/runtime/session.h"
#include "agent/runtime/signal_mask.h"
#include "agent/runtime/signals.h"
#include "common/base/system_call.h"

/* Under this name no sanitizer puts a handler of its own in front of ours. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);
sighandler_t bsd_signal(int number, sighandler_t handler);

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

DEFINE_NEXT(sigaction)
DEFINE_NEXT(signal)
DEFINE_NEXT(sysv_signal)
DEFINE_NEXT(sigset)

/* Actions are written to the next of these in turn, so that a handler reads a whole one unlocked.
 */
static struct sigaction program_actions[4];
static _Atomic unsigned program_action_turn;
static _Atomic(const struct sigaction *) program_action = program_actions;

/* The signals whose handlers the program asked to run with the agent's signal blocked. */
static _Atomic uint64_t handlers_that_block;
static _Atomic uint64_t handlers_changed;
static bool spares_alternate_stacks;

/* The child of vfork shares our memory but has actions of its own, and no samples. */
static bool is_in_borrowed_memory(void)
{
    return session->epoch && session->spool->pid != SYSTEM_CALL(SYS_getpid);
}

void signal_action_find_originals(void)
{
    next_sigaction();
    next_signal();
    next_sysv_signal();
    next_sigset();
}

void signal_action_take_over(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = { .sa_sigaction = handler,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
    /* libc's signals too: a cancellation must not unwind through the agent. */
    *signals_word(&action.sa_mask) = UINT64_MAX;
    __sigaction(number, &action, &program_actions[0]);
}

void signal_action_exchange(const struct sigaction *action, struct sigaction *old)
{
    struct sigaction before = *program_action;
    if (action && is_in_borrowed_memory()) {
        __sigaction(signals_number(), action, NULL);
    } else if (action) {
        struct sigaction *next =
            &program_actions[++program_action_turn % COUNT_OF(program_actions)];
        *next = *action;
        program_action = next;
    }
    if (old)
        *old = before;
}

static void die_by(int number)
{
    __sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    SYSTEM_CALL(SYS_tkill, SYSTEM_CALL(SYS_gettid), number);
}

void signal_action_forward(siginfo_t *info, ucontext_t *context)
{
    int number = info->si_signo;
    struct sigaction action = *program_action;
    bool is_trap_instruction = number == SIGTRAP && info->si_code > 0;
    if (!is_trap_instruction && signal_mask_hold_back(info, context))
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        if (is_trap_instruction || (number == SIGTRAP && action.sa_handler == SIG_DFL))
            die_by(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        signal_action_exchange(&(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    uint64_t mask = *signals_word(&context->uc_sigmask) | *signals_word(&action.sa_mask);
    signals_restore(action.sa_flags & SA_NODEFER ? mask : mask | signals_bit(number));
    action.sa_sigaction(number, info, context);
}

/* Runtimes handle faults on small stacks, and with their own data half changed. A handler that may
 * jump out and leave the mask as it is must not leave ours blocked. */
static bool must_not_be_sampled(int number, const struct sigaction *action)
{
    if (action->sa_flags & SA_NODEFER)
        return false;
    return number == SIGSEGV || number == SIGBUS ||
           (spares_alternate_stacks && (action->sa_flags & SA_ONSTACK));
}

static void set_bit(_Atomic uint64_t *word, uint64_t bit, bool is_set)
{
    if (is_set)
        *word |= bit;
    else
        *word &= ~bit;
}

static int exchange_other_action(int number, const struct sigaction *action, struct sigaction *old)
{
    uint64_t ours = signals_bit(signals_number());
    uint64_t bit = signals_bit(number);
    bool was_changed = handlers_changed & bit;
    bool was_blocking = handlers_that_block & bit;
    bool is_blocking = false;
    struct sigaction changed;
    if (action) {
        changed = *action;
        unsigned long *mask = signals_word(&changed.sa_mask);
        is_blocking = *mask & ours;
        *mask = must_not_be_sampled(number, action) ? *mask | ours : *mask & ~ours;
    }
    int result = next_sigaction()(number, action ? &changed : NULL, old);
    if (result == 0 && old && was_changed)
        *signals_word(&old->sa_mask) =
            (*signals_word(&old->sa_mask) & ~ours) | (was_blocking ? ours : 0);
    if (result == 0 && action && action->sa_handler != SIG_DFL) {
        set_bit(&handlers_changed, bit, true);
        set_bit(&handlers_that_block, bit, is_blocking);
    } else if (result == 0 && action && !is_in_borrowed_memory()) {
        set_bit(&handlers_changed, bit, false);
    }
    return result;
}

void signal_action_spare_alternate_stacks(void)
{
    if (spares_alternate_stacks)
        return;
    spares_alternate_stacks = true;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if ((handlers_changed & signals_bit(number)) &&
            exchange_other_action(number, NULL, &action) == 0 && (action.sa_flags & SA_ONSTACK))
            exchange_other_action(number, &action, NULL);
    }
}

static bool is_ours(int number)
{
    return number > 0 && number == signals_number();
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!signals_number() || number <= 0 || number >= NSIG)
        return next_sigaction()(number, action, old);
    if (!is_ours(number))
        return exchange_other_action(number, action, old);
    signal_action_exchange(action, old);
    return 0;
}

static sighandler_t exchange_handler(int number, sighandler_t handler, int flags,
                                     sighandler_t (*original)(int, sighandler_t))
{
    if (!is_ours(number) || handler == SIG_ERR || handler == SIG_HOLD)
        return original(number, handler);
    struct sigaction old;
    signal_action_exchange(&(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, &old);
    return old.sa_handler;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    return exchange_handler(number, handler, SA_RESTART, next_signal());
}

EXPORTED sighandler_t bsd_signal(int number, sighandler_t handler)
{
    return exchange_handler(number, handler, SA_RESTART, next_signal());
}

EXPORTED sighandler_t ssignal(int number, sighandler_t handler)
{
    return exchange_handler(number, handler, SA_RESTART, next_signal());
}

EXPORTED sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return exchange_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER), next_sysv_signal());
}

/* What signal() means in strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return exchange_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER), next_sysv_signal());
}

EXPORTED sighandler_t sigset(int number, sighandler_t handler)
{
    return exchange_handler(number, handler, 0, next_sigset());
}
