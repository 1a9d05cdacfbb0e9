/* Wraps the calls that block signals and wait for them. The agent's signal stays open. Where the
 * program wants it blocked, SIGSTKFLT, which Linux never sends, is blocked as its stand-in. The
 * wish so lives in the real mask, and is saved and put back with it where no wrapper can see:
 * around handlers, and by siglongjmp(), swapcontext() and inline system calls. */
#ifndef AGENT_GUEST_SIGNAL_MASK_H
#define AGENT_GUEST_SIGNAL_MASK_H

#include <signal.h>

#include "common/base/compiler.h"

/* Opens the signal in the calling thread. If it is open already, a blocked stand-in stands for what
 * the program's mask `wanted` has. */
void signal_mask_adopt(uint64_t wanted);
/* The calling thread's mask, as the program sees it. */
uint64_t signal_mask_of_program(void);
/* The agent's signal and its stand-in: the bits in which the kernel's masks may differ. */
uint64_t signal_mask_shared_bits(void);
uint64_t signal_mask_for_kernel(uint64_t mask);

/* From the handler, for a signal that is not ours. If the program has it blocked, this makes it
 * pending again, really blocked, and returns true. */
bool signal_mask_hold_back(const siginfo_t *info, ucontext_t *context);

/* The rt_sigprocmask system call as the program should see it. Returns 0 or -errno. */
long signal_mask_system_call(int how, const uint64_t *mask, uint64_t *old);

#endif
