/* The agent's one signal. The program keeps the use of it: the wrappers show the program the action
 * and the mask that it set, and the handler passes on every signal that is not ours. */
#ifndef AGENT_RUNTIME_SIGNALS_H
#define AGENT_RUNTIME_SIGNALS_H

#include <signal.h>

#include "agent/runtime/feature.h"

/* Our events and timers carry this, plus their signal_cause. */
#define SIGNALS_COOKIE UINT64_C(0x6368697269000000)

/* SIGTRAP or SIGURG; 0 before signals_prepare(). */
int signals_number(void);

/* Looks up libc's side of each wrapper, since handlers may call those. */
void signals_find_originals(void);
/* Chooses the signal and installs the handler. `is_recorded`: under chiri record, from the start.
 */
void signals_prepare(bool is_recorded);

/* For good, once no clock is left. The wrappers then make no system call of their own. */
void signals_give_back(void);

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
