/* The running processes of -p: finding them and their descendants, and opening their events. */
#ifndef TOOL_SOURCES_KERNEL_TARGETS_H
#define TOOL_SOURCES_KERNEL_TARGETS_H

#include "tool/process/proc.h"
#include "tool/process/state.h"
#include "tool/sources/kernel/rings.h"

struct named_target {
    pid_t pid;
    int64_t start_ns;
};

struct targets {
    VECTOR(struct named_target) named;
    bool with_descendants;
    thread_list watched; /* each process once: those that were named, and then downward */
    /* Descendants that could not be watched, with the first of them and its errno. */
    size_t refused_count;
    pid_t refused_pid;
    int refused_cause;
};

/* `id` may be that of any of the process's threads. */
bool targets_name(struct targets *targets, pid_t id, struct error *error);

/* Those that were named, and then downward. */
thread_list targets_list(const struct targets *targets);

/* Fails if chiri may not read the memory of one that was named, as wall time needs. */
bool targets_check_readable(const struct targets *targets, struct error *error);

/* Fails if one that was named cannot be watched. */
bool targets_watch(struct targets *targets, struct rings *rings, struct error *error);

bool targets_is_any_named_alive(const struct targets *targets);

void targets_free(struct targets *targets);

#endif
