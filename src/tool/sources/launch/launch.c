#include "tool/sources/launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/process/state.h"
#include "tool/sources/launch/footprint.h"
#include "tool/sources/launch/program.h"

/* Between SIGTERM and SIGKILL at the end of -d. */
#define GRACE_NS (5 * NS_PER_SECOND)

enum { ORDER_GO, ORDER_ALLOW_TRACER };

static _Noreturn void run_child(const struct launch *launch, int gate, const char *path,
                                char *const *words, char *const *environment)
{
    for (char order = ORDER_ALLOW_TRACER; order != ORDER_GO;) {
        if (TEMP_FAILURE_RETRY(read(gate, &order, 1)) != 1)
            _exit(STATUS_CANNOT_RUN);
        if (order == ORDER_ALLOW_TRACER) {
            prctl(PR_SET_PTRACER, getppid());
            send(gate, &order, 1, MSG_NOSIGNAL);
        }
    }
    relay_restore(&launch->inherited);
    /* With a slash in the path this searches nothing, but gives a script without #! to the shell.
     */
    execvpe(path, words, environment);
    int cause = errno;
    send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(STATUS_CANNOT_RUN);
}

bool launch_prepare(struct launch *launch, const char *path, char *const *words,
                    char *const *environment, struct error *error)
{
    *launch = (struct launch){ .name = words[0], .gate = -1 };
    int ends[2] = { -1, -1 };
    launch->signals = relay_open(&launch->inherited);
    if (launch->signals >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        launch->gate = ends[0];
        footprint_keep_from_children();
        launch->survivors.start_ns = clock_now_ns();
        launch->pid = launch->survivors.program = fork();
        if (launch->pid == 0) {
            close(ends[0]);
            run_child(launch, ends[1], path, words, environment);
        }
    }
    bool is_forked =
        launch->pid > 0 || error_set(error, "cannot start %s: %s", words[0], strerror(errno));
    close(ends[1]);
    if (!is_forked)
        launch_close(launch);
    return is_forked;
}

static int64_t ns_of(struct timeval time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

static bool reap(struct launch *launch, int flags)
{
    int status;
    if (!launch->outcome.is_known &&
        TEMP_FAILURE_RETRY(wait4(launch->pid, &status, flags, &launch->usage)) == launch->pid) {
        launch->outcome = (struct recording_outcome){
            .is_known = true,
            .status =
                WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status),
            .wall_ns = clock_now_ns() - launch->start_ns,
            .user_ns = ns_of(launch->usage.ru_utime),
            .system_ns = ns_of(launch->usage.ru_stime),
            .peak_resident_bytes = launch->usage.ru_maxrss * 1024,
            .minor_faults = launch->usage.ru_minflt,
            .major_faults = launch->usage.ru_majflt,
        };
    }
    return launch->outcome.is_known;
}

void launch_allow_tracer(const struct launch *launch)
{
    char order = ORDER_ALLOW_TRACER;
    send(launch->gate, &order, 1, MSG_NOSIGNAL);
    TEMP_FAILURE_RETRY(read(launch->gate, &order, 1));
}

bool launch_release(struct launch *launch, struct error *error)
{
    launch->start_ns = clock_now_ns();
    launch->deadline_ns = launch->duration_ns ? launch->start_ns + launch->duration_ns : 0;
    int cause;
    send(launch->gate, &(char){ ORDER_GO }, 1, MSG_NOSIGNAL);
    bool has_failed = TEMP_FAILURE_RETRY(read(launch->gate, &cause, sizeof cause)) == sizeof cause;
    close(launch->gate);
    launch->gate = -1;
    if (has_failed) {
        reap(launch, 0);
        launch->outcome.status = program_explain_failure(launch->name, cause, error);
    }
    return !has_failed;
}

/* A daemon has left the terminal, so Ctrl-C and logging out are meant for chiri. */
static bool ends_following(const struct signalfd_siginfo *signal)
{
    bool is_from_session = signal->ssi_code == SI_KERNEL || (pid_t)signal->ssi_pid == getsid(0);
    return signal->ssi_signo == SIGINT ||
           (is_from_session && (signal->ssi_signo == SIGQUIT || signal->ssi_signo == SIGHUP));
}

static void pass_on_signals(struct launch *launch)
{
    for (struct signalfd_siginfo signal; relay_next(launch->signals, &signal);) {
        if (!launch->outcome.is_known)
            relay_pass_on(&signal, launch->pid);
        else if (ends_following(&signal))
            launch->is_over = true;
        else if (relay_is_from_terminal(&signal) && signal.ssi_signo != SIGWINCH)
            relay_stop((int)signal.ssi_signo);
        else if (launch->survivors.is_following && !relay_is_from_terminal(&signal))
            relay_pass_on(&signal, launch->survivors.daemon.pid);
    }
}

static void follow_daemon(struct launch *launch)
{
    struct survivors *survivors = &launch->survivors;
    bool has_said = survivors->is_settled;
    launch->is_over |= launch->was_asked_to_end || !survivors_keep_recording(survivors) ||
                       (launch->deadline_ns && clock_now_ns() >= launch->deadline_ns);
    if (!has_said && survivors->is_settled && launch->say)
        launch->say("the program has become a daemon, process %d; recording until it ends. Ctrl-C "
                    "saves the profile and leaves it running",
                    survivors->daemon.pid);
}

static void end_at_deadline(struct launch *launch)
{
    if (!launch->deadline_ns || clock_now_ns() < launch->deadline_ns)
        return;
    if (launch->recording) {
        launch->recording->was_paused = true;
        recording_stop(launch->recording);
    }
    kill(launch->pid, launch->was_asked_to_end ? SIGKILL : SIGTERM);
    struct process_state state;
    if (process_state_read(launch->pid, &state) && state.is_stopped)
        kill(launch->pid, SIGCONT);
    launch->deadline_ns = launch->was_asked_to_end ? 0 : launch->deadline_ns + GRACE_NS;
    launch->was_asked_to_end = true;
}

bool launch_poll(struct launch *launch, int timeout_ms)
{
    if (launch->is_over)
        return true;
    if (launch->outcome.is_known && (timeout_ms < 0 || timeout_ms > SURVIVORS_POLL_MS))
        timeout_ms = SURVIVORS_POLL_MS;
    if (launch->deadline_ns) {
        int64_t left_ms = (launch->deadline_ns - clock_now_ns()) / NS_PER_MS + 1;
        if (timeout_ms < 0 || left_ms < timeout_ms)
            timeout_ms = (int)LESSER(GREATER(left_ms, 0), INT_MAX);
    }
    poll(&(struct pollfd){ .fd = launch->signals, .events = POLLIN }, 1, timeout_ms);
    pass_on_signals(launch);
    if (reap(launch, WNOHANG)) {
        follow_daemon(launch);
        return launch->is_over;
    }
    relay_stop_with(launch->pid, launch->deadline_ns);
    end_at_deadline(launch);
    return false;
}

void launch_close(struct launch *launch)
{
    if (launch->gate >= 0) {
        close(launch->gate);
        if (launch->pid > 0)
            reap(launch, 0);
    }
    survivors_free(&launch->survivors);
    /* What arrived with the program's end must not end chiri before the profile is saved. */
    if (launch->signals >= 0) {
        pass_on_signals(launch);
        close(launch->signals);
    }
    relay_restore(&launch->inherited);
}
