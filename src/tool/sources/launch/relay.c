#include "tool/sources/launch/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/system_call.h"
#include "tool/process/state.h"

enum { STOPPED_POLL_MS = 50 };

/* libc's own functions leave out the two signals that it reserves, which would end chiri. */
static uint64_t set_mask(uint64_t mask)
{
    uint64_t before = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}

int relay_open(struct inherited_signals *inherited)
{
    inherited->mask = set_mask(UINT64_MAX);
    /* If it were ignored, the kernel would discard the child's status. */
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited->child_action);
    sigset_t all = { { ~0UL } };
    return signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

void relay_restore(const struct inherited_signals *inherited)
{
    sigaction(SIGCHLD, &inherited->child_action, NULL);
    set_mask(inherited->mask);
}

/* An alarm or a hang-up comes from the kernel too, but only to chiri. A timer does not outlive
 * exec, so it is one that was made in here, as by a profiler of chiri itself. */
static bool is_about_chiri(const struct signalfd_siginfo *signal)
{
    if (signal->ssi_code == SI_KERNEL)
        return signal->ssi_signo == SIGXCPU;
    bool is_from_waker =
        signal->ssi_signo == SIGCONT && signal->ssi_code == SI_QUEUE && signal->ssi_int == getpid();
    return is_from_waker || signal->ssi_code > 0 || signal->ssi_code == SI_TIMER ||
           (pid_t)signal->ssi_pid == getpid();
}

bool relay_next(int descriptor, struct signalfd_siginfo *signal)
{
    while (read(descriptor, signal, sizeof *signal) == sizeof *signal) {
        if (!is_about_chiri(signal))
            return true;
    }
    return false;
}

bool relay_is_from_terminal(const struct signalfd_siginfo *signal)
{
    uint32_t number = signal->ssi_signo;
    return signal->ssi_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGTTIN ||
            number == SIGTTOU || number == SIGWINCH);
}

void relay_pass_on(const struct signalfd_siginfo *signal, pid_t program)
{
    /* The first has signalled its own process group, or its parent. */
    if ((pid_t)signal->ssi_pid == program ||
        (relay_is_from_terminal(signal) && getpgid(program) == getpgrp()))
        return;
    if (signal->ssi_code == SI_QUEUE)
        sigqueue(program, (int)signal->ssi_signo,
                 (union sigval){ .sival_ptr = (void *)(uintptr_t)signal->ssi_ptr });
    else
        kill(program, (int)signal->ssi_signo);
}

void relay_stop(int number)
{
    kill(getpid(), number);
    set_mask(set_mask(~(UINT64_C(1) << (number - 1))));
}

/* Someone may continue or kill the child alone, and a stopped chiri would never learn of it. */
static _Noreturn void continue_parent_with(pid_t parent, pid_t child, int64_t deadline_ns)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent) {
        poll(NULL, 0, STOPPED_POLL_MS);
        struct process_state state;
        if (!process_state_read(child, &state) || !state.is_stopped ||
            (deadline_ns && clock_now_ns() >= deadline_ns))
            sigqueue(parent, SIGCONT, (union sigval){ .sival_int = parent });
    }
    _exit(0);
}

static bool is_in_foreground(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal < 0)
        return false;
    bool has_terminal = tcgetpgrp(terminal) == getpgrp();
    close(terminal);
    return has_terminal;
}

void relay_stop_with(pid_t child, int64_t deadline_ns)
{
    siginfo_t change = { 0 };
    if (waitid(P_PID, (id_t)child, &change, WSTOPPED | WNOHANG) != 0 || change.si_pid != child)
        return;
    /* Away from a terminal this is no job control, and the program's children may run on. */
    if (change.si_status == SIGSTOP && !is_in_foreground())
        return;
    pid_t self = getpid();
    pid_t waker = fork();
    if (waker == 0)
        continue_parent_with(self, child, deadline_ns);
    if (waker < 0)
        return;
    relay_stop(change.si_status);
    kill(waker, SIGKILL);
    waitpid(waker, NULL, 0);
}
