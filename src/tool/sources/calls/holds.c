#include "tool/sources/calls/holds.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tool/process/state.h"

enum { PATIENCE_MS = 50 };

/* In the tracer. */
struct holder {
    const pid_t *pids;
    size_t count;
    pid_t chiri;
    int socket;
    uint64_t last_number;
    bool was_chiri_stopped;
};

static bool is_chiri_stopped(struct holder *holder)
{
    struct process_state state;
    holder->was_chiri_stopped = !process_state_read(holder->chiri, &state) || state.is_stopped;
    return holder->was_chiri_stopped;
}

static void wait_for_chiri(struct holder *holder, struct hold *hold)
{
    if (holder->was_chiri_stopped && is_chiri_stopped(holder))
        return;
    hold->number = ++holder->last_number;
    if (send(holder->socket, hold, sizeof *hold, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return;
    for (uint64_t released = 0; released != hold->number;) {
        ssize_t size = recv(holder->socket, &released, sizeof released, 0);
        if (size == 0 || (size < 0 && is_chiri_stopped(holder))) {
            send(holder->socket, &(struct hold){ .has_missed = true }, sizeof *hold,
                 MSG_DONTWAIT | MSG_NOSIGNAL);
            return;
        }
    }
}

/* Later messages release threads that have given up waiting. */
static void seize_all(void *context, struct tracer_loop *loop, const void *bytes, size_t size)
{
    (void)bytes, (void)size;
    struct holder *holder = context;
    struct hold answer = { 0 };
    if (holder->socket)
        return;
    holder->socket = tracer_socket(loop);
    setsockopt(holder->socket, SOL_SOCKET, SO_RCVTIMEO,
               &(struct timeval){ .tv_usec = PATIENCE_MS * 1000 }, sizeof(struct timeval));
    for (size_t i = 0; i < holder->count && !answer.refusal; i++) {
        int cause = tracer_seize(loop, holder->pids[i]);
        struct process_state state;
        if (cause && process_state_read(holder->pids[i], &state))
            answer = (struct hold){ .tid = holder->pids[i], .refusal = cause };
    }
    send(holder->socket, &answer, sizeof answer, MSG_NOSIGNAL);
}

static void hold_new_thread(void *context, struct traced_thread *thread,
                            const struct traced_thread *origin)
{
    if (origin)
        wait_for_chiri(context, &(struct hold){ .tid = thread->tid });
}

static bool hold_at_signal(void *context, struct traced_thread *thread, const siginfo_t *signal)
{
    if (tracer_descriptor_of(signal) < 0)
        return false;
    struct hold hold = { .tid = thread->tid };
    tracee_read_registers(thread->tid, &hold.thread);
    wait_for_chiri(context, &hold);
    return true;
}

static bool hold_at_exec(void *context, struct traced_thread *thread)
{
    wait_for_chiri(context, &(struct hold){ .tid = thread->tid });
    return true;
}

static void ignore_end(void *context, struct traced_thread *thread)
{
    (void)context, (void)thread;
}

static const struct tracer_hooks hooks = {
    .message = seize_all,
    .began = hold_new_thread,
    .signal = hold_at_signal,
    .exec = hold_at_exec,
    .ended = ignore_end,
    .follows_spawns = true,
};

bool holds_start(struct tracer *tracer, const pid_t *pids, size_t count, struct error *error)
{
    struct holder holder = { pids, count, getpid() };
    struct hold answer;
    if (!tracer_start(tracer, &hooks, &holder, error))
        return false;
    holds_release(tracer, &(struct hold){ 0 });
    if (!holds_next(tracer, -1, &answer))
        return error_set(error, "chiri's tracer has ended");
    return !answer.refusal || tracer_explain_refusal(answer.tid, answer.refusal, error);
}

bool holds_next(const struct tracer *tracer, int timeout_ms, struct hold *hold)
{
    struct pollfd socket = { tracer->socket, POLLIN };
    if (TEMP_FAILURE_RETRY(poll(&socket, 1, timeout_ms)) <= 0 ||
        recv(tracer->socket, hold, sizeof *hold, MSG_DONTWAIT) != sizeof *hold)
        return false;
    /* The tracer sends nothing more while it holds a thread. */
    if (hold->number && poll(&socket, 1, 0) > 0)
        hold->tid = 0;
    return true;
}

void holds_release(const struct tracer *tracer, const struct hold *hold)
{
    tracer_send(tracer, &hold->number, sizeof hold->number);
}
