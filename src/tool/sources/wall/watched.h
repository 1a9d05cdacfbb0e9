/* The processes and threads whose waits are watched from outside. Only the watcher's thread uses
 * these. */
#ifndef TOOL_SOURCES_WALL_WATCHED_H
#define TOOL_SOURCES_WALL_WATCHED_H

#include "common/wall/ledger.h"
#include "tool/process/live_memory.h"
#include "tool/process/live_stack.h"
#include "tool/process/proc.h"
#include "tool/sources/kernel/spools.h"
#include "tool/sources/wall/labels.h"
#include "tool/sources/wall/wakeups.h"

/* What all of them share. The tasks and spools are not the CPU sampler's, which may be the agent.
 */
struct watching {
    struct mapped_files files;
    struct tasks tasks;
    struct spools spools;
    struct live_stacks *stacks;
    int64_t period_ns;
    bool may_use_perf; /* timers are the way around a filter that kills for it */
    uint64_t round;
    struct word_map threads; /* by id, to a pointer */
    size_t thread_count;
    int highest_kept_descriptor;
    struct holder_sighting holder;
    struct live_memory memory;
    struct stack_memo memo;
    uint32_t memo_spool;
};

enum { IMAGE_MARK_BYTES = 16 };

/* The random bytes that the kernel gives each program, which tell that it has called exec. */
struct image_mark {
    uintptr_t address; /* 0: they could not be read */
    uint8_t bytes[IMAGE_MARK_BYTES];
};

struct watched_thread;

struct watched_process {
    struct watching *watching;
    pid_t pid;
    clockid_t clock;
    int64_t cpu_ns;
    int thread_folder;
    VECTOR(struct watched_thread *) threads;
    thread_list ignored_threads;
    bool was_listed;     /* in the last round */
    int64_t listed_ns;   /* no other thread was there then */
    int64_t children_ns; /* nor any other child */
    int64_t next_child_search_ns;
    bool may_have_children;
    bool has_own_ids; /* in another PID namespace */
    struct image_mark mark;
    bool has_called_exec;
    struct word_map odd_walks; /* their count, by where they stopped */
    uint32_t plan_count;       /* of interpreters that have been discovered */
    int64_t search_gap_ns;     /* for those that have not; 0 before the first capture */
    int64_t next_search_ns;

    /* With the agent. */
    struct watch_slot *slot;
    bool is_hidden; /* nothing has shown that it is one of the recording's, so it is not read */
    struct agent_labels labels;
};

struct watched_thread {
    struct ledger ledger;
    struct watched_process *process;
    pid_t tid;
    uint32_t own_tid; /* as its process sees it */
    uintptr_t robust_list;
    int schedstat; /* descriptors, or -1 */
    int syscall;
    int64_t ready_ns; /* as of the last reading of its clocks */
    int64_t due_ns;
    int64_t process_cpu_ns; /* at its last look */
    uint64_t capture_count;
    int64_t tracer_checked_ns; /* while it has a log of switches */
    uint32_t plan_count;       /* its process's, at the last capture */
    struct wakeup wakeup;
    int64_t sampled_from_ns; /* for a glance: its CPU time when sampling began, plus 1 */
    bool was_traced;         /* at its last inspection */
    bool has_ended;
    bool lies_still; /* by its wakeup, for the length of a look */
};

static inline struct watched_thread *watching_find(const struct watching *watching, pid_t tid)
{
    const uint64_t *thread = word_map_find(&watching->threads, (uint32_t)tid);
    return thread ? (struct watched_thread *)(uintptr_t)*thread : NULL;
}

#endif
