/* The agent's state for each thread, and the door through which every hook and handler comes in:
 *
 *     struct thread *thread = thread_enter();
 *     if (thread) { ...; thread_leave(thread); }
 *
 * In between, the session stays, and the thread's writer and buffers are the caller's alone.
 * Async-signal-safe, unless a function says otherwise. */
#ifndef AGENT_RUNTIME_THREAD_H
#define AGENT_RUNTIME_THREAD_H

#include "agent/runtime/export.h"
#include "agent/runtime/feature.h"
#include "agent/runtime/session.h"
#include "common/spool/writer.h"
#include "common/weave/weave.h"

enum {
    THREAD_LABEL_SLOTS = 18, /* the program has 16, and the agent the others */
    FEATURE_STATE_BYTES = 256,
};

struct name;
struct thread_profile;

/* Never unmapped: that of a thread that has ended serves a later one. */
struct thread {
    struct thread *next;
    _Atomic bool is_claimed;
    volatile uintptr_t is_busy; /* true, or what thread_enter_at() was given */
    volatile bool has_deferred_signal;
    volatile bool is_doing_own_work; /* outside the agent, but its time is the profiler's */
    uint32_t epoch;                  /* of the session that it has joined, or THREAD_NO_EPOCH */
    uint32_t tid;
    uintptr_t thread_pointer;
    uint32_t signals_seen;
    struct spool_writer writer;
    spool_ref last_stack;
    bool is_last_stack_plain; /* only native frames, which no feature has a say in */

    /* Its own stack, all of which is mapped above the stack pointer. Both 0 when unknown. */
    uintptr_t stack_low;
    uintptr_t stack_high;
    char name[16];
    stack_t program_signal_stack; /* as it gave it to sigaltstack(); no size for none */

    /* By the slots of labels.h. Only the thread itself sets them. */
    struct name *volatile labels[THREAD_LABEL_SLOTS];
    _Atomic(struct thread_profile *) profile; /* that it has to itself; another may discard it */

    /* From pthread_create to the new thread. */
    struct {
        void *(*routine)(void *);
        void *argument;
        size_t stack_bytes;
        uint64_t signal_mask;
    } birth;

    _Alignas(64) char feature_states[FEATURE_COUNT][FEATURE_STATE_BYTES];

    /* Touched only as deep as stacks go. */
    struct stack_memo memo;
    struct walked_frame walked[WEAVE_MAX_NATIVE_FRAMES];
    struct weave_storage interpreted;
    frame_word woven[STACK_MAX_FRAMES];
};

#define THREAD_NO_EPOCH UINT32_MAX

extern THREAD_LOCAL struct thread *current_thread;

/* The thread's state for a feature, as a pointer to `type`. */
#define THREAD_STATE(thread, id, type)                                                 \
    __extension__({                                                                    \
        _Static_assert(sizeof(type) <= FEATURE_STATE_BYTES, "the state is too large"); \
        (__typeof__(type) *)(thread)->feature_states[id];                              \
    })

struct thread *thread_enter_slowly(void);
void thread_pass_on_deferred_signal(struct thread *thread);

/* As thread_enter(), for a hook that wants to know of thread_was_left_by_jump(). `position` is its
 * stack pointer. */
static inline struct thread *thread_enter_at(uintptr_t position)
{
    struct thread *thread = current_thread;
    if (LIKELY(thread && !thread->is_busy)) {
        thread->is_busy = position;
        atomic_signal_fence(memory_order_seq_cst);
        if (LIKELY(thread->epoch ==
                   atomic_load_explicit(&session->open_epoch, memory_order_acquire)))
            return thread;
        thread->is_busy = false;
    }
    return atomic_load_explicit(&session->epoch, memory_order_relaxed) ? thread_enter_slowly()
                                                                       : NULL;
}

/* NULL without a session, and for a thread that is inside already or has ended. */
static inline struct thread *thread_enter(void)
{
    return thread_enter_at(true);
}

/* For a hook at `position` that finds its thread inside: whether a signal handler has jumped out of
 * the hook that entered, which will then never leave. */
bool thread_was_left_by_jump(const struct thread *thread, uintptr_t position);

static inline void thread_leave(struct thread *thread)
{
    if (UNLIKELY(thread->has_deferred_signal))
        thread_pass_on_deferred_signal(thread);
    atomic_thread_fence(memory_order_release);
    thread->is_busy = false;
}

/* Makes the calling thread join the session, if there is one. */
void thread_visit(void);

/* The calling thread's state, made if need be, with or without a session; or NULL. */
struct thread *thread_self(void);
struct thread *thread_self_in_handler(void);

/* Writes the thread's id and name, if that has changed. On the thread itself. */
void thread_describe(struct thread *thread);

/* Every state there is. Those with the session's epoch belong to threads that have joined it. */
struct thread *threads_first(void);
/* Where that pointer is kept, for a reader in another process. */
const void *threads_list(void);

/* Calls `function` on the thread's work stack, of THREAD_WORK_STACK_BYTES. All signals must be
 * blocked: a collector that stops the thread would take that stack for the program's. */
void thread_call_on_work_stack(struct thread *thread, void (*function)(void *), void *argument);
enum { THREAD_WORK_STACK_BYTES = 64 * 1024 };

/* For hooks: calls `function` where it is if the thread's own stack has `room_bytes` left, and
 * otherwise on the work stack. */
void thread_call_with_room(struct thread *thread, size_t room_bytes, void (*function)(void *),
                           void *argument);

static inline bool thread_stack_holds(const struct thread *thread, uintptr_t address,
                                      size_t room_below_bytes)
{
    return address >= thread->stack_low + room_below_bytes && address < thread->stack_high;
}

/* For the runtime. */
bool threads_prepare(void);
void threads_reset_in_child(void);
struct thread *thread_claim(void);
void thread_release(struct thread *thread);
void thread_attach(struct thread *thread);
void thread_await_end(struct thread *thread);
/* On the thread itself, in place of the destructor that libc would run. */
void thread_end_now(struct thread *thread);
void thread_move(struct thread *thread, struct spool_move *move);
void thread_part(struct thread *thread);

/* The agent's alternate stack, and the one that the program believes the thread to have. */
stack_t thread_signal_stack(const struct thread *thread);
stack_t thread_program_signal_stack(const struct thread *thread);
bool thread_owns_signal_stack(const struct thread *thread, const stack_t *stack);

#endif
