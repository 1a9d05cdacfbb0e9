/* A process of chiri's own that is the ptrace tracer of others, so that a thread can be read at the
 * instant of a perf event's signal.
 *
 * A traced thread waits for its tracer at each signal, so the tracer never waits for chiri. It has
 * a session of its own, continues by itself when it is stopped, and ends when chiri does. However
 * it ends, the kernel lets the threads go on. It passes on the program's signals and job control,
 * and follows new threads and forks. */
#ifndef TOOL_PROCESS_TRACER_H
#define TOOL_PROCESS_TRACER_H

#include <signal.h>

#include "tool/process/tracee.h"
#include "tool/util/error.h"

enum { TRACER_MESSAGE_BYTES = 4096 };

struct traced_thread {
    pid_t pid;
    pid_t tid;
    void *data; /* the hooks' */
    struct restarted_wait wait;
};

struct tracer_loop;

/* They run in the tracer, on its copy of `context`, and must not wait for long. */
struct tracer_hooks {
    /* What chiri has sent. */
    void (*message)(void *context, struct tracer_loop *loop, const void *bytes, size_t size);
    /* `origin` is a thread of the process that made it, which it has not run since; or NULL for one
     * that tracer_seize() found running. */
    void (*began)(void *context, struct traced_thread *thread, const struct traced_thread *origin);
    /* The thread is stopped before a signal. True if it is the hooks' own: it is then discarded. */
    bool (*signal)(void *context, struct traced_thread *thread, const siginfo_t *signal);
    /* The thread is stopped at the end of an exec. True to go on tracing it. May be NULL. */
    bool (*exec)(void *context, struct traced_thread *thread);
    /* It has ended, or is no longer traced. */
    void (*ended)(void *context, struct traced_thread *thread);
    /* About 20 times a second. May be NULL. */
    void (*tick)(void *context, struct tracer_loop *loop);
    /* Children of vfork and posix_spawn are traced too. */
    bool follows_spawns;
};

struct tracer {
    pid_t pid;  /* 0 when there is none */
    int socket; /* of packets */
};

bool tracer_start(struct tracer *tracer, const struct tracer_hooks *hooks, void *context,
                  struct error *error);
/* Never waits. False when the tracer has ended, or has too many messages unread. */
bool tracer_send(const struct tracer *tracer, const void *bytes, size_t size);
bool tracer_is_alive(const struct tracer *tracer);
/* Returns when all threads have been let go. None is interrupted by that. */
void tracer_end(struct tracer *tracer);

/* For the hooks. Traces the threads of a process that are not traced yet, without stopping them.
 * Returns 0 or an errno. */
int tracer_seize(struct tracer_loop *loop, pid_t pid);
/* For the hooks: steps through the threads, from an `index` of 0. NULL after the last. */
struct traced_thread *tracer_next_thread(const struct tracer_loop *loop, size_t *index);
/* For the hooks: their end of the socket. */
int tracer_socket(const struct tracer_loop *loop);

/* Has a perf event's descriptor send a thread the tracer's signal at each overflow. A program that
 * gets one after the tracer has been killed ignores it, unless it has asked for it. */
enum { TRACER_SIGNAL = SIGURG };
bool tracer_direct_signal(int descriptor, pid_t tid);
/* Turns that off, or on again. */
void tracer_mute_signal(int descriptor, bool is_muted);

/* A signal that a thread takes with sigwait() or from a signalfd passes by the tracer. */
enum signal_fate { SIGNAL_STOPS_THREAD, SIGNAL_IS_BLOCKED, SIGNAL_IS_AWAITED };
enum signal_fate tracer_signal_fate(pid_t tid);

/* The descriptor that sent a signal in that way, or -1. */
int tracer_descriptor_of(const siginfo_t *signal);

/* 0, or the errno with which this user is refused to read, and perhaps to trace, a process of their
 * own. It tries that between two processes that it starts. */
int tracer_probe(bool is_traced);

/* Sets why this user may not trace or read a process, and what would allow it. Returns false. With
 * a `pid` of 0, it speaks of processes that chiri has not started. */
bool tracer_explain_refusal(pid_t pid, int cause, struct error *error);

#endif
