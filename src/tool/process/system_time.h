/* The time in the kernel of running processes, and of the descendants that they start from now on.
 * Nobody outside can ask for their rusage, so it is pieced together from /proc. */
#ifndef TOOL_PROCESS_SYSTEM_TIME_H
#define TOOL_PROCESS_SYSTEM_TIME_H

#include "tool/process/proc.h"
#include "tool/process/state.h"
#include "tool/process/tasks.h"

struct timed_process {
    pid_t pid;
    bool is_watched;            /* if not, its time must be taken off its parent's */
    struct process_state start; /* all zeroes for one that began later */
    struct process_state last;
};

struct system_time {
    int64_t total_ns;
    VECTOR(struct timed_process) processes; /* until they are waited for; parents first */
    struct word_map is_listed;              /* by id */
    /* What those that are gone add to each of the two sums of system_time_update(). */
    int64_t ended_own_ns;
    int64_t ended_waited_ns;
};

struct system_time system_time_start(const thread_list *watched);

/* Raises `total_ns`. `tasks` knows the new descendants. */
void system_time_update(struct system_time *time, const struct tasks *tasks);
void system_time_free(struct system_time *time);

#endif
