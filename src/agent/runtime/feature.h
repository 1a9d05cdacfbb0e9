/* What the agent measures is made of features. Each is one row, beside its code, with the hooks
 * that it needs; the others are NULL. Hooks are called in the order of the ids. */
#ifndef AGENT_RUNTIME_FEATURE_H
#define AGENT_RUNTIME_FEATURE_H

#include "common/base/registry.h"
#include "common/spool/move.h"
#include "common/unwind/unwind.h"
#include "common/wall/wait.h"

enum feature_id {
    FEATURE_CPU,
    FEATURE_RUBY,
    FEATURE_PYTHON,
    FEATURE_JIT,
    FEATURE_WALL,
    FEATURE_HEAP,
    FEATURE_CALLS,
    FEATURE_RUBY_CALLS,
    FEATURE_OBJECTS,
    FEATURE_API,
    FEATURE_SPANS,
    FEATURE_TITLE,
    FEATURE_COUNT
};

enum signal_cause {
    SIGNAL_FROM_PERF,
    SIGNAL_FROM_TIMER,
    SIGNAL_TO_JOIN, /* the first tick of a thread from before the session */
};

struct capture;
struct thread;

struct feature {
    enum feature_id id;

    /* Once, when the agent is loaded, with or without a session. libc may not have run its own
     * constructors yet. */
    void (*load)(void);
    /* In the child of every fork, whether or not a session starts there. */
    void (*forget_other_threads)(void);

    /* A module that stays mapped meanwhile has got its number, perhaps in a signal handler. */
    void (*notice_module)(const struct unwind_module *module);

    /* A session begins: returns whether the feature takes part, and so gets the hooks below. No
     * thread has joined yet. `is_forked`: in the child of a fork, with a new spool, where the
     * parent's other threads are gone without their thread_end; the handlers of pthread_atfork
     * apply, and locks may be held. */
    bool (*start)(const struct recording_settings *settings, bool is_forked);
    /* A session that the program asked for has told the other threads to join. Outside the agent.
     */
    void (*after_start)(void);
    /* The program is about to end its region. Outside the agent, and with no lock held. */
    void (*before_stop)(void);
    /* The same before a snapshot, after which the session goes on. */
    void (*before_snapshot)(void);
    /* The session ends. No thread is inside the agent; `thread` is the caller's, for writing. */
    void (*stop)(struct thread *thread);
    /* The process is leaving through exit(), on `thread`. Other threads run on. */
    void (*at_exit)(struct thread *thread);

    /* The spool is being replaced, perhaps in a signal handler, and nobody else is writing. The
     * first may refuse. The others take over every writer, spool_ref and tally that the feature
     * keeps; a thread's own writer has been moved. */
    bool (*prepare_move)(struct spool_header *to);
    void (*move_thread)(struct thread *thread, struct spool_move *move);
    void (*move)(struct spool_move *move);

    /* On the thread itself, perhaps in a signal handler. Its state for the feature is zeroed. */
    void (*thread_start)(struct thread *thread);
    /* On the thread itself when it ends, or on the one that stops the session. */
    void (*thread_end)(struct thread *thread);

    /* In the handler, on the agent's stack, with all signals blocked. `context` is NULL for a
     * signal that found the thread inside the agent, and is passed on as it leaves. */
    void (*on_signal)(struct thread *thread, enum signal_cause cause, const ucontext_t *context);
    /* On the thread itself, with all signals blocked: between these two, none may be sent to it. */
    void (*pause_signals)(struct thread *thread);
    void (*resume_signals)(struct thread *thread);

    /* On the thread itself, which is about to forbid reading the processor's counter. */
    void (*give_up_time_stamps)(struct thread *thread);
    /* On `thread`, around a call of guest/credentials.h. A session may begin or end between them.
     */
    void (*suspend_own_threads)(struct thread *thread);
    void (*resume_own_threads)(struct thread *thread);
    /* Adds the CPU time of the feature's own threads. */
    void (*add_own_cpu_time)(int64_t *ns);

    /* The rest serve stack_capture(), and so run in handlers and hooks. */

    /* As the unwinder's. Its context is the struct capture. */
    enum unwind_result (*step_generated)(const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame);
    /* Sees the native walk, and may add an interpreter's frames to capture->weave. */
    void (*after_walk)(struct capture *capture);

    /* On the thread that watches for waits, at each look at `subject` while it is blocked: a VM may
     * know better than the system call what it waits for, and that may change while it lies still.
     */
    void (*explain_wait)(const struct thread *subject, struct wait *wait);

    /* In the hook on mmap, called from `caller`: whether a VM is setting aside address space that
     * it will barely touch, or whose blocks are counted one by one. That is no part of the heap. */
    bool (*is_reserving)(size_t size, uintptr_t caller);
};

REGISTRY_DECLARE(chiri_features, struct feature);

/* Those that take part in the session; ends with NULL. */
extern const struct feature *active_features[FEATURE_COUNT + 1];

#define FEATURES_CALL(hook, ...)                                             \
    do {                                                                     \
        for (const struct feature **each = active_features; *each; each++) { \
            if ((*each)->hook)                                               \
                (*each)->hook(__VA_ARGS__);                                  \
        }                                                                    \
    } while (0)

#endif
