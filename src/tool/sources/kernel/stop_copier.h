/* The tracer's part of sampling by stops. Each thread's own clock stops it in user code, and the
 * tracer copies what the BPF copier would, and lets it go on. */
#ifndef TOOL_SOURCES_KERNEL_STOP_COPIER_H
#define TOOL_SOURCES_KERNEL_STOP_COPIER_H

#include "tool/process/tracer.h"
#include "tool/sources/kernel/stop_ring.h"

/* The message that asks for a process to be sampled, or gives it new plans. */
struct stop_request {
    pid_t pid;
    struct copy_image image;
    struct copy_plans plans;
};

/* The hooks' context. */
struct stop_copier {
    struct stop_ring *ring;
    int64_t period_ns;
    const struct stop_request *request; /* the one that is being served */
    int64_t next_check_ns;              /* for threads that block the signal */
};

extern const struct tracer_hooks stop_copier_hooks;

#endif
