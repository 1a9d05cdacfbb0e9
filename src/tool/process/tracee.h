/* What a tracer does to a thread that is in a ptrace stop. */
#ifndef TOOL_PROCESS_TRACEE_H
#define TOOL_PROCESS_TRACEE_H

#include <sys/types.h>

#include "bpf/copy.h"

/* Fills in the registers and the thread pointer. False for a thread that is gone, or is 32-bit. */
bool tracee_read_registers(pid_t tid, struct copy_header *header);

/* Stopped before a signal: whether it has that open only for the length of a call such as ppoll. */
bool tracee_blocks_signal(pid_t tid, int signal);

/* The wait that was last restarted. All zeroes is none. */
struct restarted_wait {
    int64_t switches; /* the thread's voluntary ones, at that stop */
    int64_t timeout_ns;
    int64_t deadline_ns;
};

/* A traced thread is woken even by a signal that it ignores, and a few calls, such as epoll_wait,
 * then fail with EINTR. This has such a call go on, unless a handler is about to run. `signal` is
 * the one that the thread is stopped before, or 0. */
void tracee_restart_wait(pid_t tid, int signal, struct restarted_wait *wait);

/* On AArch64 the kernel turns a thread's breakpoints off while it steps over one, and on again
 * after the step, which it does not report. Continuing such a thread would cancel both. */
bool tracee_is_stepping(pid_t tid);

/* At the end of an exec. True for a setuid program: detach from it. The kernel withholds its
 * privileges unless the tracer has CAP_SYS_PTRACE, so otherwise the thread then repeats the exec.
 */
bool tracee_keep_privileges(pid_t tid);

#endif
