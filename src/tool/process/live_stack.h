/* The whole user stack of a live process's thread: native frames, with those of its interpreters
 * woven in. The sample may come from BPF, from a stop, from a perf event, or from a thread that is
 * blocked. Frames of an interpreter are only ever taken from the sample's own instant. */
#ifndef TOOL_PROCESS_LIVE_STACK_H
#define TOOL_PROCESS_LIVE_STACK_H

#include "tool/process/tasks.h"

/* What is not at hand is 0 or empty. */
struct thread_sample {
    struct unwind_frame start; /* pc and sp are enough */
    uintptr_t thread_pointer;  /* looked up if it is needed */
    struct cursor stack;       /* a copy, from sp up */
    struct cursor parts;       /* the BPF copier's, with the stack beyond a hole in that */
    struct cursor chain;       /* the kernel's return addresses for the user's stack, past the pc */
    int64_t time_ns;
    struct cursor copies[INTERPRETER_COUNT]; /* made by the plans; aligned to 8 */
    /* The thread is stopped or blocked, so whatever was not copied is read now. The caller checks
     * afterwards that it has not run. */
    bool is_still;
};

/* A perf event's sample has interpreters' frames only if the BPF copier took it. */
struct thread_sample thread_sample_of_perf(const struct perf_sample *sample);

/* Where the stack's files and methods are described. */
struct stack_sink {
    struct spool_writer *writer;
    void (*describe_file)(void *context, const struct mapped_file *file);
    void *context;
};

/* It holds until the next is read. */
struct live_stack {
    const frame_word *words; /* root first */
    size_t count;            /* from 1 to STACK_MAX_FRAMES - 1 */
    const struct walk *walk; /* the native frames alone; perhaps none */
};

struct live_stacks;

/* `found` may be NULL. It is called when one of a process's VMs has got its plan by discovery; a
 * fork has its parent's without a call. */
struct live_stacks *live_stacks_create(struct tasks *tasks,
                                       void (*found)(void *context, struct task_process *process),
                                       void *context);
void live_stacks_free(struct live_stacks *stacks);

/* Looks for the plans that the process lacks, through any of its threads. Call it on attaching:
 * live_stack_read() does the same for VMs that start later. */
void live_stacks_discover(struct live_stacks *stacks, struct task_process *process);

/* Also sets the thread's `interpreted`, as far as a sample tells. */
struct live_stack live_stack_read(struct live_stacks *stacks, struct task_thread *thread,
                                  const struct thread_sample *sample,
                                  const struct stack_sink *sink);

/* Lets the interpreters correct the wait of a blocked thread whose stack has been read. Ask again
 * at each look: a thread may join a lock's queue without waking. */
void live_stacks_explain(struct live_stacks *stacks, struct task_thread *thread, struct wait *wait);

/* What keeps the process's stacks from having their interpreters' frames, or NULL. The caller frees
 * it. */
char *live_stacks_find_trouble(const struct task_process *process);

#endif
