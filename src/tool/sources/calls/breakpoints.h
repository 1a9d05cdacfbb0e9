/* Keeps an execution breakpoint at each of the functions' entries, in every watched thread. The
 * kernel's count of each is exact, and what its samples do not stand for is charged to the function
 * alone. */
#ifndef TOOL_SOURCES_CALLS_BREAKPOINTS_H
#define TOOL_SOURCES_CALLS_BREAKPOINTS_H

#include "tool/sources/calls/uprobes.h"
#include "tool/sources/kernel/sampler.h"

/* Why some function could have been called before it had its breakpoint. */
enum lateness { LATE_NEVER, LATE_UNTRACED, LATE_WITHOUT_HOOK, LATE_SIGNAL_BLOCKED };

/* Start with the first five set. */
struct breakpoints {
    struct call_functions *functions;
    struct sampler *sampler;
    int64_t interval; /* of the breakpoints that are placed from now on */
    /* Threads are held as holds.h says. Otherwise new ones inherit their breakpoints. */
    bool is_traced;
    struct uprobes uprobes;

    struct word_map processes; /* by id, to a pointer */
    struct word_map threads;   /* the same */
    struct word_map by_event;
    VECTOR(pid_t) changed; /* the processes whose mappings have */
    VECTOR(struct breakpoint *) inherited;
    int64_t calls;     /* of the breakpoints that have been removed */
    int64_t unsampled; /* of those, the ones without a stack */
    int failure;       /* the errno of the first that could not be placed, or 0 */
    enum lateness lateness;
};

/* Takes in a process that is running, or about to exec. */
void breakpoints_adopt(struct breakpoints *breakpoints, pid_t pid);

/* Takes in any of the rings' records, before the sampler's tasks do. */
void breakpoints_follow(struct breakpoints *breakpoints, const struct ring_record *record);

/* Acts on the mappings that have been followed, and stops signalling threads that listen. */
void breakpoints_update(struct breakpoints *breakpoints);

/* Gives a sample its weight. False for one that is to be dropped. */
bool breakpoints_weigh(struct breakpoints *breakpoints, struct task_thread *thread, uint64_t event,
                       struct taken_sample *sample);

/* For a thread that is held, once the rings have been drained. `stop` has the registers, if a
 * signal stopped it. */
void breakpoints_prepare(struct breakpoints *breakpoints, pid_t tid, struct thread_sample stop);

/* Stops the counting. After a last drain, the second settles the counts and frees all. */
void breakpoints_disable(const struct breakpoints *breakpoints);
void breakpoints_finish(struct breakpoints *breakpoints);

#endif
