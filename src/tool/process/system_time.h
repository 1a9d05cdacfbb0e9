/* The time in the kernel of a running process and of the descendants that it starts from now on.
 * Nobody outside can ask for their rusage, so it is pieced together from /proc. */
#ifndef TOOL_PROCESS_SYSTEM_TIME_H
#define TOOL_PROCESS_SYSTEM_TIME_H

#include "tool/process/state.h"
#include "tool/process/tasks.h"

struct timed_process {
    pid_t pid;
    bool is_older; /* a child from before the start, whose time does not count */
    struct process_state last;
};

struct system_time {
    int64_t total_ns;
    pid_t pid;
    struct process_state start;
    VECTOR(struct timed_process) others; /* until they are waited for */
    struct word_map is_listed;           /* by id */
    int64_t ended_own_ns;                /* of the others that are gone, as last seen */
    int64_t ended_older_ns;
};

/* `state` is that of the process now. */
struct system_time system_time_start(pid_t pid, const struct process_state *state);

/* Raises `total_ns`. `state` was read just now, and `tasks` knows the descendants. */
void system_time_update(struct system_time *time, const struct process_state *state,
                        const struct tasks *tasks);
void system_time_free(struct system_time *time);

#endif
