#include "agent/guest/signal_action.h"

#include "agent/guest/signal_mask.h"
#include "agent/guest/signal_send.h"
#include "agent/runtime/export.h"
#include "agent/runtime/session.h"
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

/* Of the masks of the handlers that came through the wrapper: what the program gave for the shared
 * bits. */
static _Atomic uint32_t given_bits[NSIG];
static _Atomic uint64_t handlers_changed;
static bool spares_alternate_stacks;
static signal_handler *our_handler;
/* The handlers that asked for SA_ONSTACK. The kernel has relay() in their place. */
static _Atomic(signal_handler *) relayed[NSIG];

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* The samples interrupt no call, so whether one is restarted is the program's choice. */
static void install(int number, const struct sigaction *theirs)
{
    int restart = has_handler(theirs) ? theirs->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction action = { .sa_sigaction = our_handler,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK | restart };
    /* libc's signals too: a cancellation must not unwind through the agent. */
    *signals_word(&action.sa_mask) = UINT64_MAX;
    __sigaction(number, &action, NULL);
}

void signal_action_take_over(int number, signal_handler *handler)
{
    our_handler = handler;
    __sigaction(number, NULL, &program_actions[0]);
    install(number, &program_actions[0]);
}

void signal_action_give_back(void)
{
    /* Ignoring it discards the last samples, in whichever thread they wait. */
    __sigaction(signals_number(), &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
    __sigaction(signals_number(), program_action, NULL);
}

void signal_action_exchange(const struct sigaction *action, struct sigaction *old)
{
    struct sigaction before = *program_action;
    /* The child of vfork has actions of its own, and no samples. */
    if (action && session_is_borrowed()) {
        __sigaction(signals_number(), action, NULL);
    } else if (action) {
        struct sigaction *next =
            &program_actions[++program_action_turn % COUNT_OF(program_actions)];
        *next = *action;
        program_action = next;
        install(signals_number(), next);
    }
    if (old)
        *old = before;
}

bool signal_action_ignore_as_program(void)
{
    struct sigaction present;
    return program_action->sa_handler == SIG_IGN &&
           __sigaction(signals_number(), NULL, &present) == 0 &&
           present.sa_sigaction == our_handler &&
           __sigaction(signals_number(), program_action, NULL) == 0;
}

void signal_action_resume(void)
{
    install(signals_number(), program_action);
}

static void die_by(int number)
{
    __sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    SYSTEM_CALL(SYS_tkill, SYSTEM_CALL(SYS_gettid), number);
}

void signal_action_call_handler(siginfo_t *info, ucontext_t *context)
{
    int number = info->si_signo;
    struct sigaction action = *program_action;
    if (!has_handler(&action))
        return;
    if (action.sa_flags & SA_RESETHAND)
        signal_action_exchange(&(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
    uint64_t mask = *signals_word(&context->uc_sigmask) | *signals_word(&action.sa_mask);
    signals_restore(action.sa_flags & SA_NODEFER ? mask : mask | signals_bit(number));
    if (action.sa_flags & SA_ONSTACK)
        handler_stack_call(number, info, context, action.sa_sigaction);
    else
        action.sa_sigaction(number, info, context);
}

void signal_action_forward(siginfo_t *info, ucontext_t *context)
{
    int number = info->si_signo;
    bool is_trap_instruction = number == SIGTRAP && info->si_code > 0;
    if (!is_trap_instruction && signal_mask_hold_back(info, context))
        return;
    const struct sigaction *action = program_action;
    if (has_handler(action))
        signal_action_call_handler(info, context);
    else if (is_trap_instruction || (number == SIGTRAP && action->sa_handler == SIG_DFL))
        die_by(number);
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

static void relay(int number, siginfo_t *info, void *context)
{
    handler_stack_call(number, info, context, relayed[number]);
}

static bool must_be_relayed(const struct sigaction *action)
{
    return has_handler(action) && (action->sa_flags & SA_ONSTACK) &&
           action->sa_sigaction != relay && signals_number() && !session_is_borrowed();
}

static int exchange_other_action(int number, const struct sigaction *action, struct sigaction *old)
{
    uint64_t shared = signal_mask_shared_bits();
    bool was_changed = handlers_changed & signals_bit(number);
    uint32_t old_bits = given_bits[number];
    struct sigaction changed = action ? *action : (struct sigaction){ .sa_handler = SIG_DFL };
    unsigned long *mask = signals_word(&changed.sa_mask);
    uint32_t bits = *mask & shared;
    if (has_handler(&changed))
        *mask = signal_mask_for_kernel(*mask) |
                (must_not_be_sampled(number, &changed) ? signals_bit(signals_number()) : 0);
    signal_handler *old_relayed = relayed[number];
    if (must_be_relayed(&changed)) {
        relayed[number] = changed.sa_sigaction;
        changed.sa_sigaction = relay;
    }
    if (next_sigaction()(number, action ? &changed : NULL, old) != 0)
        return -1;
    if (old && old->sa_sigaction == relay)
        old->sa_sigaction = old_relayed;
    /* signal() may have put another in its place since, but with none of these bits. */
    if (old && was_changed && has_handler(old) && (*signals_word(&old->sa_mask) & shared))
        *signals_word(&old->sa_mask) = (*signals_word(&old->sa_mask) & ~shared) | old_bits;
    if (has_handler(&changed)) {
        given_bits[number] = bits;
        handlers_changed |= signals_bit(number);
    }
    return 0;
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

/* An action that ignores the signal also discards one that is being held back. */
static void exchange_for_program(const struct sigaction *action, struct sigaction *old)
{
    bool ignores = action && (action->sa_handler == SIG_IGN ||
                              (action->sa_handler == SIG_DFL && signals_number() == SIGURG));
    signal_action_exchange(action, old);
    if (ignores)
        signal_send_discard_pending();
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number <= 0 || number >= NSIG)
        return next_sigaction()(number, action, old);
    if (!is_ours(number))
        return exchange_other_action(number, action, old);
    exchange_for_program(action, old);
    return 0;
}

static sighandler_t exchange_handler(int number, sighandler_t handler, int flags,
                                     sighandler_t (*original)(int, sighandler_t))
{
    struct sigaction old;
    if (is_ours(number) && handler != SIG_ERR && handler != SIG_HOLD) {
        exchange_for_program(&(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, &old);
    } else {
        old.sa_handler = original(number, handler);
        if (old.sa_sigaction == relay)
            old.sa_sigaction = relayed[number];
    }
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
