/* Wraps the calls that block signals and wait for them. The agent's signal stays open; whether the
 * program wants it blocked is only remembered, for each thread. */
#ifndef AGENT_RUNTIME_SIGNAL_MASK_H
#define AGENT_RUNTIME_SIGNAL_MASK_H

#include <signal.h>

#include "common/base/compiler.h"

void signal_mask_find_originals(void);

/* Opens the signal in the calling thread. It counts as blocked if it was, or if `is_blocked`. */
void signal_mask_adopt(bool is_blocked);
bool signal_mask_is_blocked(void);

/* From the handler, for a signal that is not ours. If the program has it blocked, this makes it
 * pending again, really blocked, and returns true. */
bool signal_mask_hold_back(const siginfo_t *info, ucontext_t *context);

/* The rt_sigprocmask system call as the program should see it. Returns 0 or -errno. */
long signal_mask_system_call(int how, const uint64_t *mask, uint64_t *old);

#endif
