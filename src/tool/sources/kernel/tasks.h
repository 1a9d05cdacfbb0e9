/* The processes and threads being watched, kept up to date from the kernel's records. A process
 * gets its spool with its first sample. */
#ifndef TOOL_SOURCES_KERNEL_TASKS_H
#define TOOL_SOURCES_KERNEL_TASKS_H

#include "common/jit/witness.h"
#include "tool/sources/kernel/files.h"
#include "tool/sources/kernel/rings.h"
#include "tool/sources/kernel/unwinder.h"

/* One image: exec makes a new one. */
struct task_process {
    pid_t pid;
    char name[16];
    size_t users;
    struct address_space space;
    uint64_t losses_seen; /* its mappings were right when `losses` had this value */
    const struct mapped_file *executable;
    uint32_t forked_from;
    bool has_tried_spool;
    struct spool_header *spool; /* or NULL */
    struct word_map described_files;
    struct jit_witness witness;
    uint64_t dump_inode; /* of the last jitdump that it was seen to map */
};

struct task_thread {
    pid_t tid;
    char name[16];
    struct task_process *process;
    struct spool_writer writer;
    struct thread_start start;
    struct word_map event_of_processor;
};

/* Start with the first three set. */
struct tasks {
    struct recording *recording;
    const char *folder;
    const char *event_name;
    struct live_files files;
    struct word_map threads;   /* by id, to a pointer or 0 */
    struct word_map processes; /* the same */
    /* How often records were lost, and with them perhaps a mapping. */
    uint64_t losses;
    /* The latest image of the process that was named to tasks_adopt(). It is kept to the end. */
    struct task_process *first;
    bool has_seen_child; /* a process besides that one */
    bool has_seen_ruby;
};

/* Takes in the process to be watched: one that is running, or one that is about to exec. */
void tasks_adopt(struct tasks *tasks, pid_t pid, bool is_running);

/* Takes in a PERF_RECORD_MMAP2, COMM, FORK or EXIT, and ignores other records. */
void tasks_follow(struct tasks *tasks, const struct ring_record *record);

/* What the records have not told is asked of /proc. */
struct task_thread *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid);

/* The main thread of `first`, even when it has ended. */
struct task_thread *tasks_first_thread(struct tasks *tasks);

/* NULL when there is no spool to be had; the recording counts that. */
struct spool_writer *tasks_writer(struct tasks *tasks, struct task_thread *thread);

/* Makes sure that the thread's spool knows the module of a native frame. */
void tasks_describe_module(struct tasks *tasks, struct task_thread *thread, frame_word word);

void tasks_free(struct tasks *tasks);

#endif
