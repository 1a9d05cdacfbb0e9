/* What /proc/PID/stat says of a process. */
#ifndef TOOL_PROCESS_STATE_H
#define TOOL_PROCESS_STATE_H

#include <sys/types.h>

#include "bpf/copy.h"

struct process_state {
    char name[16];
    bool is_stopped;
    bool is_bare_fork; /* it has not called exec since it was forked */
    pid_t parent;
    pid_t session;
    int64_t system_ns;          /* in steps of 10 ms, as are the next */
    int64_t children_system_ns; /* of those that it has waited for, and so on down */
    int64_t start_ns;    /* on CLOCK_BOOTTIME. With the id, this names one process for good */
    uint64_t start_code; /* these two for a user who may debug it */
    uint64_t start_stack;
};

/* False for a process that has ended, whether or not it has been waited for. Until it has, `state`
 * is still filled. */
bool process_state_read(pid_t pid, struct process_state *state);

/* False for a process that has ended. */
bool process_image_read(pid_t pid, struct copy_image *image);

#endif
