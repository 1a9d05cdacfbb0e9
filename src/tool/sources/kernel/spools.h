/* The spools of the processes being watched. A process gets its spool with its first sample. */
#ifndef TOOL_SOURCES_KERNEL_SPOOLS_H
#define TOOL_SOURCES_KERNEL_SPOOLS_H

#include "common/jit/observer.h"
#include "common/spool/move.h"
#include "tool/process/tasks.h"
#include "tool/sources/kernel/titles.h"

struct spools {
    struct recording *recording;
    const char *folder;
    const char *event_name; /* NULL for spools that have only waits */
    uint32_t generation;    /* the recording's `spool_generation`, as last acted on */
    /* For an owner that keeps a spool_ref; may be NULL. */
    void (*move_thread)(void *context, const struct task_thread *thread, struct spool_move *move);
    void *context;
};

/* The `data` of a task_process. */
struct process_spool {
    struct spool_header *spool; /* NULL when there was none to be had */
    uint64_t inherited_bytes;   /* what it had when it replaced another */
    struct spool_move move;     /* while that happens */
    struct word_map described_files;
    struct title_watch title;
    struct jit_observer observer;
    uint64_t dump_inode; /* of the last jitdump that it was seen to map */
};

/* The `data` of a task_thread. */
struct thread_spool {
    struct spool_writer writer;
    struct word_map event_of_processor;
};

/* NULL when there is no spool to be had; the recording counts that. Otherwise the thread and its
 * process have their `data`. */
struct spool_writer *spools_writer(const struct spools *spools, struct task_thread *thread);

/* Makes sure that the spool of a thread with a writer knows a file that its process has mapped. */
void spools_describe_file(const struct spools *spools, struct task_thread *thread,
                          const struct mapped_file *file);

/* Gives the processes new spools, if the recording has asked for that. */
void spools_replace_if_asked(struct spools *spools, const struct tasks *tasks);

/* For struct task_hooks. */
void spools_describe_thread(struct task_thread *thread);
void spools_free_thread(void *data);
void spools_free_process(void *data);

#endif
