/* What a process goes by, read from outside: as agent/runtime/title.h has it from inside. */
#ifndef TOOL_SOURCES_KERNEL_TITLES_H
#define TOOL_SOURCES_KERNEL_TITLES_H

#include "common/spool/writer.h"
#include "tool/process/tasks.h"

/* One for each process. Start with zeroes. */
struct title_watch {
    uint64_t hash; /* of what was written last */
    int64_t due_ns;
    int64_t gap_ns;
};

/* For each sample. It looks at once, and then ever less often. */
void titles_check(struct title_watch *watch, const struct recording *recording,
                  const struct task_process *process, struct spool_writer *writer);

#endif
