/* Notes, from outside, what names a process's generated code: its perf map, its jitdumps and the
 * code's bytes. The decoder reads these as it does the agent's. */
#ifndef TOOL_SOURCES_KERNEL_GENERATED_H
#define TOOL_SOURCES_KERNEL_GENERATED_H

#include "tool/sources/kernel/spools.h"

/* For a sample whose walk has generated frames. */
void generated_note_sample(const struct spools *spools, struct task_thread *thread,
                           const struct walk *walk, int64_t time_ns);

/* For every executable mapping: a runtime announces its jitdump by mapping it. */
void generated_note_mapping(const struct spools *spools, struct task_thread *thread,
                            const struct perf_mapping *record);

#endif
