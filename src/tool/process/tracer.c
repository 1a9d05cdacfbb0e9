#include "tool/process/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tool/process/proc.h"
#include "tool/util/file.h"

enum { SOCKET = 3, MOST_LISTINGS = 16, LONGEST_SEIZE_SECONDS = 5, WAKE_TIMERS = 2, WAKE_MS = 50 };

struct tracer_loop {
    const struct tracer_hooks *hooks;
    void *context;
    VECTOR(struct traced_thread *) threads;
    struct word_map by_tid; /* to a pointer, or 0 */
    timer_t timers[WAKE_TIMERS];
};

static struct traced_thread *find_thread(const struct tracer_loop *loop, pid_t tid)
{
    const uint64_t *thread = word_map_find(&loop->by_tid, (uint32_t)tid);
    return thread ? (struct traced_thread *)(uintptr_t)*thread : NULL;
}

struct traced_thread *tracer_next_thread(const struct tracer_loop *loop, size_t *index)
{
    return *index < loop->threads.count ? loop->threads.items[(*index)++] : NULL;
}

int tracer_socket(const struct tracer_loop *loop)
{
    (void)loop;
    return SOCKET;
}

static struct traced_thread *add_thread(struct tracer_loop *loop, pid_t pid, pid_t tid,
                                        const struct traced_thread *origin)
{
    struct traced_thread *thread = memory_allocate(1, sizeof *thread);
    *thread = (struct traced_thread){ pid, tid };
    *word_map_at(&loop->by_tid, (uint32_t)tid) = (uintptr_t)thread;
    VECTOR_PUSH(&loop->threads, thread);
    loop->hooks->began(loop->context, thread, origin);
    return thread;
}

static void remove_thread(struct tracer_loop *loop, struct traced_thread *thread)
{
    if (!thread)
        return;
    loop->hooks->ended(loop->context, thread);
    *word_map_at(&loop->by_tid, (uint32_t)thread->tid) = 0;
    size_t index = loop->threads.count - 1;
    while (loop->threads.items[index] != thread)
        index--;
    loop->threads.items[index] = loop->threads.items[--loop->threads.count];
    free(thread);
}

/* Either its own first stop or its maker's may be reported first. */
static struct traced_thread *add_new_thread(struct tracer_loop *loop, pid_t tid,
                                            const struct traced_thread *origin)
{
    pid_t pid = (pid_t)proc_status_number(tid, "Tgid", false);
    pid_t maker = origin || pid != tid ? pid : (pid_t)proc_status_number(tid, "PPid", false);
    for (size_t i = 0; !origin && i < loop->threads.count; i++)
        origin = loop->threads.items[i]->pid == maker ? loop->threads.items[i] : NULL;
    return add_thread(loop, pid, tid, origin);
}

static bool is_ours(pid_t tid)
{
    return proc_status_number(tid, "TracerPid", false) == getpid();
}

/* An exec waits for the tracer to reap the other threads, with a lock that seizing takes. The alarm
 * ends that deadlock, by ending the tracer. */
static int seize_thread(const struct tracer_loop *loop, pid_t tid)
{
    uintptr_t options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEEXEC |
                        (loop->hooks->follows_spawns ? PTRACE_O_TRACEVFORK : 0);
    alarm(LONGEST_SEIZE_SECONDS);
    int failure = ptrace(PTRACE_SEIZE, tid, NULL, options) == 0 ? 0 : errno;
    alarm(0);
    return failure;
}

int tracer_seize(struct tracer_loop *loop, pid_t pid)
{
    int failure = ESRCH;
    bool has_any = false;
    bool has_new = true;
    for (int round = 0; round < MOST_LISTINGS && has_new; round++) {
        thread_list threads = proc_threads(pid);
        has_new = false;
        VECTOR_EACH(&threads, tid) {
            if (find_thread(loop, *tid)) {
                has_any = true;
                continue;
            }
            int cause = seize_thread(loop, *tid);
            if (!cause)
                add_thread(loop, pid, *tid, NULL);
            has_new |= !cause;
            has_any |= !cause || is_ours(*tid);
            failure = cause && cause != ESRCH ? cause : failure;
        }
        VECTOR_FREE(&threads);
    }
    return has_any ? 0 : failure;
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (pid_t)message;
}

/* The thread that called exec has taken the id of the first, and the others have ended. */
static void follow_exec(struct tracer_loop *loop, pid_t tid)
{
    /* If that was another id, ptrace refuses all until this stop has been reaped. */
    waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
    struct traced_thread *thread = find_thread(loop, event_message(tid));
    if (thread != find_thread(loop, tid))
        remove_thread(loop, find_thread(loop, tid));
    if (thread) {
        *word_map_at(&loop->by_tid, (uint32_t)thread->tid) = 0;
        *word_map_at(&loop->by_tid, (uint32_t)tid) = (uintptr_t)thread;
        thread->tid = tid;
    }
    bool is_kept = !tracee_keep_privileges(tid) && thread && loop->hooks->exec &&
                   loop->hooks->exec(loop->context, thread);
    if (!is_kept)
        remove_thread(loop, thread);
    ptrace(is_kept ? PTRACE_CONT : PTRACE_DETACH, tid, NULL, NULL);
}

static void handle_stop(struct tracer_loop *loop, pid_t tid, int status)
{
    int event = status >> 8;
    uintptr_t number = status & 0xff;
    if (event == PTRACE_EVENT_EXEC) {
        follow_exec(loop, tid);
        return;
    }
    struct traced_thread *thread = find_thread(loop, tid);
    thread = thread ? thread : add_new_thread(loop, tid, NULL);
    siginfo_t signal;
    if (event == 0 || event == PTRACE_EVENT_STOP) {
        tracee_restart_wait(tid, event ? 0 : (int)number, &thread->wait);
    } else {
        pid_t made = event_message(tid);
        if (made && !find_thread(loop, made) && is_ours(made))
            add_new_thread(loop, made, thread);
    }
    if (event == PTRACE_EVENT_STOP && number != SIGTRAP) {
        ptrace(PTRACE_LISTEN, tid, NULL, NULL); /* job control: it stays stopped until SIGCONT */
        return;
    }
    if (event || (ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal) == 0 &&
                  loop->hooks->signal(loop->context, thread, &signal)))
        number = 0;
    ptrace(tracee_is_stepping(tid) ? PTRACE_SINGLESTEP : PTRACE_CONT, tid, NULL, number);
}

/* A stop is left unreaped, so that its signal is still delivered if the tracer is killed now. */
static void handle_reports(struct tracer_loop *loop)
{
    for (size_t count = 0; count <= 2 * loop->threads.count; count++) {
        siginfo_t report = { 0 };
        if (waitid(P_ALL, 0, &report, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !report.si_pid)
            return;
        if (report.si_code == CLD_TRAPPED) {
            handle_stop(loop, report.si_pid, report.si_status);
        } else {
            remove_thread(loop, find_thread(loop, report.si_pid));
            waitid(P_PID, (id_t)report.si_pid, &report, WEXITED | WNOHANG | __WALL);
        }
    }
    raise(SIGCHLD); /* the rest wait for chiri's messages */
}

/* A timer's SIGCONT reaches even a stopped process. SIGSTOP discards one that is pending, so there
 * is a second. */
static void set_wake_timers(const struct tracer_loop *loop)
{
    for (int i = 0; i < WAKE_TIMERS; i++)
        timer_settime(loop->timers[i], 0,
                      &(struct itimerspec){ .it_value.tv_nsec = NS_PER_MS * WAKE_MS * (i + 1) },
                      NULL);
}

static int leave_chiri(struct tracer_loop *loop, int socket)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGALRM);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    prctl(PR_SET_NAME, "chiri-tracer");
    dup2(socket, SOCKET);
    closefrom(SOCKET + 1);
    for (int stream = 0; stream < SOCKET; stream++) {
        close(stream);
        open("/dev/null", O_RDWR);
    }
    for (int i = 0; i < WAKE_TIMERS; i++) {
        struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
        if (timer_create(CLOCK_MONOTONIC, &event, &loop->timers[i]) != 0)
            return -1;
    }
    set_wake_timers(loop);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGCONT);
    return signalfd(-1, &signals, SFD_NONBLOCK);
}

/* False when chiri has ended. */
static bool read_message(struct tracer_loop *loop)
{
    _Alignas(uint64_t) char message[TRACER_MESSAGE_BYTES];
    ssize_t size = recv(SOCKET, message, sizeof message, MSG_DONTWAIT);
    if (size > 0)
        loop->hooks->message(loop->context, loop, message, (size_t)size);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

/* Detaching takes a stop, which would interrupt a wait. The tracer's exit does not. */
static _Noreturn void run_tracer(struct tracer_loop *loop, int socket)
{
    struct pollfd sources[] = { { leave_chiri(loop, socket), POLLIN }, { SOCKET, POLLIN } };
    while (sources[0].fd >= 0 && (!sources[1].revents || read_message(loop))) {
        poll(sources, COUNT_OF(sources), -1);
        struct signalfd_siginfo signals[2 + WAKE_TIMERS];
        ssize_t size = read(sources[0].fd, signals, sizeof signals);
        handle_reports(loop);
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *signals; i++) {
            if (signals[i].ssi_signo != SIGCONT)
                continue;
            set_wake_timers(loop);
            if (loop->hooks->tick)
                loop->hooks->tick(loop->context, loop);
        }
    }
    handle_reports(loop);
    VECTOR_EACH(&loop->threads, thread)
        loop->hooks->ended(loop->context, *thread);
    _exit(0);
}

bool tracer_start(struct tracer *tracer, const struct tracer_hooks *hooks, void *context,
                  struct error *error)
{
    int ends[2];
    *tracer = (struct tracer){ 0 };
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start chiri's tracer: %s", strerror(errno));
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_tracer(&(struct tracer_loop){ hooks, context }, ends[1]);
    }
    if (pid < 0) {
        error_set(error, "cannot start chiri's tracer: %s", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    *tracer = (struct tracer){ GREATER(pid, 0), ends[0] };
    return pid > 0;
}

bool tracer_send(const struct tracer *tracer, const void *bytes, size_t size)
{
    return send(tracer->socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

bool tracer_is_alive(const struct tracer *tracer)
{
    struct pollfd socket = { tracer->socket };
    return tracer->pid && poll(&socket, 1, 0) <= 0;
}

void tracer_end(struct tracer *tracer)
{
    if (!tracer->pid)
        return;
    shutdown(tracer->socket, SHUT_RDWR);
    close(tracer->socket);
    TEMP_FAILURE_RETRY(waitpid(tracer->pid, NULL, 0));
    tracer->pid = 0;
}

bool tracer_direct_signal(int descriptor, pid_t tid)
{
    return fcntl(descriptor, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) == 0 &&
           fcntl(descriptor, F_SETSIG, TRACER_SIGNAL) == 0 &&
           fcntl(descriptor, F_SETFL, O_ASYNC) == 0;
}

void tracer_mute_signal(int descriptor, bool is_muted)
{
    fcntl(descriptor, F_SETFL, is_muted ? 0 : O_ASYNC);
}

/* While it sleeps in sigwait(), the signals that it waits for show as not blocked. */
static bool is_awaiting_signal(pid_t tid)
{
    struct buffer call = { 0 };
    char *argument = NULL;
    uint64_t signals = 0;
    if (proc_read(tid, "syscall", &call) &&
        strtol(buffer_string(&call), &argument, 10) == SYS_rt_sigtimedwait)
        proc_read_memory(tid, strtoull(argument, NULL, 16), &signals, sizeof signals);
    buffer_free(&call);
    return signals >> (TRACER_SIGNAL - 1) & 1;
}

enum signal_fate tracer_signal_fate(pid_t tid)
{
    if (is_awaiting_signal(tid))
        return SIGNAL_IS_AWAITED;
    if (proc_has_bit(tid, "status", "SigBlk", TRACER_SIGNAL - 1))
        return SIGNAL_IS_BLOCKED;
    return is_awaiting_signal(tid) ? SIGNAL_IS_AWAITED : SIGNAL_STOPS_THREAD;
}

/* A socket's urgent data is SI_KERNEL. */
int tracer_descriptor_of(const siginfo_t *signal)
{
    bool is_from_event = signal->si_code == POLL_IN || signal->si_code == POLL_HUP;
    return signal->si_signo == TRACER_SIGNAL && is_from_event ? signal->si_fd : -1;
}

int tracer_probe(bool is_traced)
{
    pid_t target = fork();
    if (target == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(pause());
    }
    pid_t tracer = target > 0 ? fork() : -1;
    int status = errno << 8;
    if (tracer == 0)
        _exit((!is_traced || ptrace(PTRACE_SEIZE, target, NULL, NULL) == 0) &&
                      proc_read_memory(target, (uintptr_t)&status, &status, sizeof status)
                  ? 0
                  : errno);
    if (tracer > 0)
        TEMP_FAILURE_RETRY(waitpid(tracer, &status, 0));
    if (target > 0 && kill(target, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(target, NULL, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static int64_t yama_scope(void)
{
    struct buffer text = { 0 };
    struct error ignored;
    file_read("/proc/sys/kernel/yama/ptrace_scope", 64, &text, &ignored);
    int64_t scope = strtoll(buffer_string(&text), NULL, 10);
    buffer_free(&text);
    return scope;
}

bool tracer_explain_refusal(pid_t pid, int cause, struct error *error)
{
    enum { YAMA_NEVER = 3 };
    int64_t other = pid ? proc_status_number(pid, "TracerPid", false) : 0;
    int64_t scope = yama_scope();
    char name[16];
    if (other > 0) {
        proc_thread_name((pid_t)other, name);
        return error_set(error, "it is being traced by process %d (%s); end that", (int)other,
                         name);
    }
    if (scope == YAMA_NEVER)
        return error_set(error, "kernel.yama.ptrace_scope is 3, which forbids debuggers until the "
                                "next boot; have root set it to 0 in /etc/sysctl.d and reboot");
    if (scope > 0 && cause == EPERM && geteuid() != 0)
        return error_set(error,
                         "kernel.yama.ptrace_scope is %d; run chiri with sudo, or have root run: "
                         "sysctl kernel.yama.ptrace_scope=0",
                         (int)scope);
    if (prctl(PR_GET_SECCOMP) > 0)
        return error_set(error,
                         "a seccomp filter forbids it (%s), as in a container; allow ptrace and "
                         "process_vm_readv, as docker run --cap-add SYS_PTRACE does",
                         strerror(cause));
    return error_set(error,
                     "the system's security policy forbids debuggers (%s); run chiri as root, or "
                     "with the capability CAP_SYS_PTRACE",
                     strerror(cause));
}
