/* One breakpoint in one thread: its perf events, and its count of calls. */
#ifndef TOOL_SOURCES_CALLS_BREAKPOINT_H
#define TOOL_SOURCES_CALLS_BREAKPOINT_H

#include "tool/sources/calls/uprobes.h"
#include "tool/sources/kernel/sampler.h"

struct breakpoint {
    struct call_entry entry; /* without a file, it counts nothing and only holds the thread */
    int64_t interval;
    bool sends_signals;
    bool is_removed;
    bool is_uprobe; /* with this number, and no descriptors */
    int uprobe;
    int64_t placed_ns;
    VECTOR(int) descriptors;
    VECTOR(uint64_t) events;
    int64_t calls; /* known once it has been removed */
    int64_t sampled;
};

/* `ring` is NULL for an event that writes to none. Returns 0 or an errno. */
int breakpoint_open_event(const struct rings *rings, bool is_inherited, pid_t tid,
                          const struct ring *ring, struct breakpoint *breakpoint);

/* Its samples may still be on their way. */
void breakpoint_remove(const struct uprobes *uprobes, struct breakpoint *breakpoint);

/* Tells the decoder that what is inlined at these addresses is not what was called. */
void breakpoint_describe_entry(struct sampler *sampler, struct task_thread *thread,
                               struct call_entry entry);

/* After its removal: charges the calls that no sample stands for, and returns their number. */
int64_t breakpoint_charge_unsampled(struct sampler *sampler, struct task_thread *thread,
                                    const struct breakpoint *breakpoint);

#endif
