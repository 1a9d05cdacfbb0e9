/* The agent's one signal, and the real signal mask. Async-signal-safe. */
#ifndef AGENT_RUNTIME_SIGNALS_H
#define AGENT_RUNTIME_SIGNALS_H

#include <signal.h>

#include "agent/runtime/feature.h"

/* Our events and timers carry this, plus their signal_cause. */
#define SIGNALS_COOKIE UINT64_C(0x6368697269000000)

/* SIGTRAP or SIGURG; 0 while the agent has no handler. */
int signals_number(void);
void signals_set_number(int number);

/* Whether the calling thread would not survive the handler, so that none of the agent's signals
 * may be sent to it. */
bool signals_are_refused(void);
void signals_set_refused(bool value);

bool signals_are_ours(const siginfo_t *info, enum signal_cause *cause);

/* The real rt_sigprocmask. Returns the mask as it was. */
uint64_t signals_change_mask(int how, uint64_t mask);
/* Blocks every signal, for real, and returns the mask that signals_restore() puts back. */
uint64_t signals_block_all(void);
void signals_restore(uint64_t mask);

/* A signal's bit in the kernel's masks, which are the first word of a sigset_t. */
static inline uint64_t signals_bit(int number)
{
    return number > 0 ? UINT64_C(1) << (number - 1) : 0;
}

static inline unsigned long *signals_word(sigset_t *set)
{
    return &set->__val[0];
}

#endif
