/* Reads a thread's files in /proc. After a change of user the kernel gives some of them to root,
 * and after a change of root folder /proc may be gone; the recorder then opens them. Such a
 * descriptor is no privilege: at each read the kernel checks that the reader may see the thread.
 * Async-signal-safe. */
#ifndef AGENT_WALL_TASK_FILES_H
#define AGENT_WALL_TASK_FILES_H

#include "common/spool/recorder.h"

enum { TASK_FILES_KEPT = 512 };

struct kept_task_files {
    struct kept_task_file {
        uint32_t tid; /* 0: the slot is free */
        int descriptor;
    } slots[TASK_FILES_KEPT / TASK_FILE_COUNT][TASK_FILE_COUNT];
};

/* For a thread with a descriptor table of its own: what the recorder opens for it stays open, in
 * `kept`, until the thread ends. */
void task_files_keep(struct kept_task_files *kept);

/* As lines_read(). */
void task_files_read(uint32_t tid, enum task_file file, char *buffer, size_t buffer_size,
                     bool (*visit)(const char *line, void *context), void *context);

/* A hash of the thread's root folder; the same for all threads without /proc. */
uint64_t task_files_root(uint32_t tid);

#endif
