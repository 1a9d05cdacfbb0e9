/* Unwinds a sample, and completes a stack that is deeper than its copy where that can be proven.
 *
 * The thread has run on since the sample, so its stack as it is now proves nothing. Two things do:
 * the chain of frame pointers that the kernel followed at the same instant, for as long as the
 * tables say that each frame is in that chain; and the frames that start a thread, which never
 * change, with the thread's own function if it calls the outermost frame from one place only.
 * A call from Go to C has a third: see goroutine.h. */
#ifndef TOOL_PROCESS_UNWINDER_H
#define TOOL_PROCESS_UNWINDER_H

#include "tool/process/goroutine.h"
#include "tool/process/perf_record.h"
#include "tool/process/unwind_tables.h"

enum { MAX_START_FRAMES = 3 };

/* The C library's frames at a thread's root, innermost first. All zeroes is not known yet. */
struct thread_start {
    size_t count;
    struct walked_frame frames[MAX_START_FRAMES];
    struct walked_frame entry; /* the thread's own function, as last seen in a call */
    size_t searches;
};

struct copied_sample {
    const struct address_space *space;
    struct unwind_frame start; /* its pc is 0 when the sample lacks the registers */
    struct cursor stack;       /* from the stack pointer up */
    struct cursor parts;       /* with further memory, for copy_parts.h; or empty */
    struct cursor chain;       /* the kernel's return addresses for the user's stack, leaf first */
    bool is_main_thread;
    pid_t live_tid; /* a running thread, whose memory may be read; or 0 */
    int64_t time_ns;
    struct goroutine_copy *goroutine;  /* the thread's */
    struct stack_window *still_memory; /* of a thread that has not run since the sample; or NULL */
    size_t most_frames;                /* at most STACK_MAX_FRAMES */
    /* As in struct unwinder; may be NULL. */
    enum unwind_result (*step_generated)(const void *context, const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame);
    const void *step_context;
};

struct sample_unwinder;

struct sample_unwinder *sample_unwinder_create(struct mapped_files *files);
void sample_unwinder_free(struct sample_unwinder *unwinder);
struct unwind_tables *sample_unwinder_tables(struct sample_unwinder *unwinder);

/* The frames, leaf first; none when the sample lacks the registers. They hold until the next walk.
 */
const struct walk *sample_unwinder_walk(struct sample_unwinder *unwinder,
                                        const struct copied_sample *sample,
                                        struct thread_start *start);

#endif
