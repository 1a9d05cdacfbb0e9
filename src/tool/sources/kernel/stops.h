/* Sampling by stops: without BPF, an interpreter's frames can be had only from a thread that stands
 * still at its own sample. This is chiri's side; the tracer's is stop_copier.h. */
#ifndef TOOL_SOURCES_KERNEL_STOPS_H
#define TOOL_SOURCES_KERNEL_STOPS_H

#include "tool/process/tasks.h"
#include "tool/sources/kernel/stop_copier.h"

/* A stop costs the thread tens of microseconds. */
enum { STOPS_USUAL_RATE_HZ = 99, STOPS_HIGHEST_RATE_HZ = 1000 };

/* All zeroes never stops a thread. The tracer starts when it is first needed. */
struct stops {
    struct stop_copier copier; /* set its `period_ns` to allow stops */
    struct tracer tracer;
    struct word_map is_sampled; /* by thread */
    struct word_map asked_ns;   /* by process */
    bool has_failed;            /* `failure` says how */
    pid_t refused_pid;          /* the last process that could not be traced */
    struct error failure;
    int64_t samples;
};

struct copy_plans stops_plans_of(const struct task_process *process);

/* Asks for the threads of a process that has an interpreter to be sampled. Without `has_new_plan`,
 * it asks only now and then. */
void stops_ask(struct stops *stops, const struct task_process *process, bool has_new_plan);

/* Whether the thread's time in user code is sampled by stops, as of the last record taken. */
bool stops_have_thread(const struct stops *stops, pid_t tid);

/* The time of the tracer's next record, or INT64_MAX. */
int64_t stops_next_time_ns(struct stops *stops);
/* Takes that record. A sample goes to `visit`, for perf_sample_parse_copy(). */
void stops_take(struct stops *stops, void (*visit)(void *context, struct cursor sample),
                void *context);

/* Those that found no room, since the last call. */
int64_t stops_take_losses(struct stops *stops);

/* Lets all threads go. Their last records can still be taken. */
void stops_end(struct stops *stops);
void stops_free(struct stops *stops);

#endif
