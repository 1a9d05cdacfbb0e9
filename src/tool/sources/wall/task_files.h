/* A watched thread's files in /proc. */
#ifndef TOOL_SOURCES_WALL_TASK_FILES_H
#define TOOL_SOURCES_WALL_TASK_FILES_H

#include "common/wall/task_stat.h"
#include "tool/sources/wall/watched.h"

/* False when it is gone. Sets `ready_ns` too. */
bool task_read_clocks(struct watched_thread *thread, struct thread_clocks *clocks);
enum sighting task_inspect(struct watched_thread *thread, struct blocked_call *call);
void task_close_files(struct watched_thread *thread);

/* As task_stat_parse(); false too for one that is gone. */
bool task_read_facts(pid_t pid, pid_t tid, struct task_facts *facts);

/* Whether the kernel has these files, and lets chiri read them and the process's memory. */
bool task_may_be_read(pid_t pid);

/* All zeroes if it cannot be read. */
struct image_mark image_mark_read(pid_t tid);
bool image_mark_is_gone(const struct image_mark *mark, pid_t tid);

#endif
