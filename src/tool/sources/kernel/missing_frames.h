/* Says why an interpreter's samples have only native frames, and what would give more. */
#ifndef TOOL_SOURCES_KERNEL_MISSING_FRAMES_H
#define TOOL_SOURCES_KERNEL_MISSING_FRAMES_H

#include "tool/sources/kernel/stops.h"

/* All zeroes has nothing to say. It keeps to the first process that had trouble. */
struct missing_frames {
    pid_t pid;
    char *warning;
};

/* For each sample in user code of a process that has an interpreter. `is_copied` says that it came
 * from BPF or from a stop. */
void missing_frames_check(struct missing_frames *missing, const struct task_process *process,
                          const struct stops *stops, bool is_copied);

/* Forgets the warning. */
void missing_frames_free(struct missing_frames *missing);

#endif
