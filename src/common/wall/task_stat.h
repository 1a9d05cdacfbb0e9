/* The line of /proc/PID/task/TID/stat. Async-signal-safe. */
#ifndef COMMON_WALL_TASK_STAT_H
#define COMMON_WALL_TASK_STAT_H

#include "common/base/compiler.h"

struct task_facts {
    char name[16];
};

/* False for a thread that is ending, and for a worker of the kernel's, such as io_uring's. */
bool task_stat_parse(const char *line, struct task_facts *facts);

#endif
