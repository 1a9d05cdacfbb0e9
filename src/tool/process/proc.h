/* What /proc tells about a running process. Each gives false or nothing when the process is gone.
 */
#ifndef TOOL_PROCESS_PROC_H
#define TOOL_PROCESS_PROC_H

#include <sys/types.h>

#include "tool/process/perf_record.h"
#include "tool/util/buffer.h"

/* Replaces `contents` with the file `name` of /proc/PID. */
bool proc_read(pid_t pid, const char *name, struct buffer *contents);

/* The first number in a line of /proc/PID/status, or with `is_last` the last; or -1. */
int64_t proc_status_number(pid_t pid, const char *key, bool is_last);

struct proc_times {
    int64_t cpu_ns;      /* exact, or 0 when it cannot be read */
    int64_t system_ns;   /* in steps of 10 ms */
    int64_t start_ticks; /* with the id, this names one process for good */
};

/* False also for a process that has ended and not been waited for. */
bool proc_times(pid_t pid, struct proc_times *times);

typedef VECTOR(pid_t) thread_list;
thread_list proc_threads(pid_t pid);

void proc_thread_name(pid_t thread, char name[static 16]);

/* Visits the mappings in the order of their addresses. */
void proc_each_mapping(pid_t pid, void (*visit)(void *context, const struct perf_mapping *mapping),
                       void *context);

/* Identifies the thread's mount namespace; 0 when it is chiri's own. */
uint64_t proc_mount_namespace(pid_t thread);

/* This takes the permission that a debugger needs. */
bool proc_read_memory(pid_t thread, uintptr_t address, void *into, size_t size);

#endif
