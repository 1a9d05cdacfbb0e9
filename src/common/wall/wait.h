/* What a blocked thread waits for, by its system call and the memory that the call names. The agent
 * and the tool both use this. Async-signal-safe. */
#ifndef COMMON_WALL_WAIT_H
#define COMMON_WALL_WAIT_H

#include "common/spool/wall.h"
#include "common/unwind/memory.h"

enum sighting { SEEN_RUNNING, SEEN_BLOCKED, SEEN_NOTHING, SEEN_ENDED };

enum lock_kind { LOCK_UNKNOWN, LOCK_MUTEX, LOCK_READ_WRITE, LOCK_STREAM };

struct blocked_call {
    uintptr_t sp;
    uintptr_t pc;
    enum wait_kind kind;
    /* Of a call of futex. */
    uintptr_t futex;
    uint32_t operation;
    uint32_t expected;
    /* One of glibc's, which names its owner. */
    enum lock_kind lock_kind;
    uintptr_t lock;
};

/* How a wait stands at one look. An interpreter may know better than the system call. */
struct wait {
    enum wait_kind kind;
    uintptr_t futex; /* that the thread sleeps on, or 0 */
    /* The thread that has what it waits for, by either of these; or both 0. */
    uint32_t holder_tid;     /* in the process's own namespace */
    uintptr_t holder_handle; /* its pthread_t */
};

/* Reads the line of /proc/PID/task/TID/syscall. A thread that is ready to run counts as running.
 * SEEN_NOTHING is for one that may have ended. */
enum sighting blocked_call_parse(const char *line, struct blocked_call *call);

/* Tells a lock from a condition, and finds the lock. */
void blocked_call_classify(struct blocked_call *call, struct stack_window *memory);

/* For each look: a lock changes hands while those that wait for it lie still. */
struct wait blocked_call_wait(const struct blocked_call *call, struct stack_window *memory);

static inline struct wait_frame wait_with_holder(const struct blocked_call *call,
                                                 const struct wait *wait, uint32_t holder,
                                                 bool is_blocked)
{
    bool is_mutex = call->lock_kind == LOCK_MUTEX && wait->holder_tid;
    return (struct wait_frame){ wait->kind, holder,
                                is_blocked ? HOLDER_BLOCKED
                                : is_mutex ? HOLDER_IN_MUTEX
                                           : HOLDER_RUNNING };
}

/* Whether a LOCK_MUTEX is that thread's, and others are waiting for it. */
bool mutex_is_contended_under(struct stack_window *memory, uintptr_t mutex, uint32_t tid);

/* Many threads may wait for one holder, which is looked at once for all of them. */
struct holder_sighting {
    uint32_t tid;
    bool is_blocked;
    int64_t time_ns;
};

static inline bool holder_sighting_holds(const struct holder_sighting *last, uint32_t tid,
                                         int64_t now_ns)
{
    enum { FRESH_NS = 40 * 1000 };
    return last->tid == tid && now_ns - last->time_ns < FRESH_NS;
}

/* Whether `handle` is the pthread_t of the thread with this thread pointer or list of robust
 * mutexes. All three lie in or beside one structure of libc's. */
static inline bool thread_handle_is_near(uintptr_t handle, uintptr_t address)
{
    enum { MOST_BYTES = 4096 };
    return handle && address && address - handle < MOST_BYTES;
}

#endif
