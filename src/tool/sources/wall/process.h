/* Looks at one watched process. Its CPU clock shows whether any of its threads has run, and if none
 * has, that is all. */
#ifndef TOOL_SOURCES_WALL_PROCESS_H
#define TOOL_SOURCES_WALL_PROCESS_H

#include "tool/sources/wall/watched.h"

/* When a process began, or its watch is to. All zeroes is now. */
struct process_start {
    int64_t time_ns;
    int64_t cpu_ns; /* of its first thread then; 0 for a new process */
};

/* NULL for a process that is gone. */
struct watched_process *process_open(struct watching *watching, pid_t pid,
                                     struct process_start start);

/* Writes all that is owed to its threads, and frees it. */
void process_close(struct watched_process *process);

enum activity { PROCESS_IDLE, PROCESS_ACTIVE, PROCESS_ENDED };

/* With `is_thorough`, each thread's waits are written up to now. */
enum activity process_look(struct watched_process *process, bool is_thorough);

#endif
