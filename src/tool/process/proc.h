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
/* For a line of the file `name` that is a set of signals or capabilities. */
bool proc_has_bit(pid_t pid, const char *name, const char *key, int bit);

/* The exact CPU time of the process's own threads, or 0. */
int64_t proc_cpu_ns(pid_t pid);

typedef VECTOR(pid_t) thread_list;
thread_list proc_threads(pid_t pid);
thread_list proc_children(pid_t pid);

void proc_thread_name(pid_t thread, char name[static 16]);

/* Visits the mappings in the order of their addresses. */
void proc_each_mapping(pid_t pid, void (*visit)(void *context, const struct perf_mapping *mapping),
                       void *context);

/* Identifies the thread's mount namespace; 0 when it is chiri's own. */
uint64_t proc_mount_namespace(pid_t thread);

/* These take the permission that a debugger needs. `type` is an AT_ constant; 0 stands for none. */
uint64_t proc_auxiliary_value(pid_t thread, uint64_t type);
bool proc_read_memory(pid_t thread, uintptr_t address, void *into, size_t size);

#endif
