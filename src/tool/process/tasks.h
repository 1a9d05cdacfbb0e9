/* Processes, their threads and their mappings, kept up to date from the kernel's perf records. The
 * records come in the order of time, from running processes or from perf.data. */
#ifndef TOOL_PROCESS_TASKS_H
#define TOOL_PROCESS_TASKS_H

#include "tool/process/interpreters.h"
#include "tool/process/unwinder.h"

enum { TASK_NAME_BYTES = 16 };

/* One image: exec makes a new one. */
struct task_process {
    pid_t pid;
    char name[TASK_NAME_BYTES]; /* as it was at exec */
    struct address_space space;
    const struct mapped_file *executable;
    struct interpreters interpreters; /* of a live one */
    size_t users;
    uint64_t losses_seen;  /* its mappings were right when `losses` had this value */
    uint32_t number;       /* the owner's for it, or 0 */
    uint32_t forked_from;  /* its parent's `number` at the fork */
    bool is_copy_of_first; /* by fork alone */
    void *data;            /* the owner's */
};

struct task_thread {
    pid_t tid;
    char name[TASK_NAME_BYTES];
    struct task_process *process;
    struct thread_start start;
    struct goroutine_copy goroutine;
    struct interpreter_thread interpreted[INTERPRETER_COUNT]; /* as of its last stack */
    void *data;                                               /* the owner's */
};

struct task_hooks {
    /* The file of a mapping of code, or NULL for generated code. */
    struct mapped_file *(*find_file)(void *context, struct task_thread *thread,
                                     const struct perf_mapping *record);
    /* These are called only for a thread or process that has `data`. */
    void (*renamed)(struct task_thread *thread);
    void (*free_thread)(void *data);
    void (*free_process)(void *data);
};

/* Start with the first four set. */
struct tasks {
    const struct task_hooks *hooks;
    void *context;
    /* The processes are running: /proc and their memory tell what the records have not. */
    bool is_live;
    struct mapped_files *files;

    struct word_map threads;   /* by id, to a pointer or 0 */
    struct word_map processes; /* the same */
    struct sample_unwinder *unwinder;
    uint64_t losses;        /* how often records were lost, and with them perhaps a mapping */
    size_t copied_mappings; /* by all forks */
    /* The latest image of the first process that was named to tasks_adopt(). It is kept to the end.
     */
    struct task_process *first;
    bool has_seen_child; /* a process besides that one */
};

/* Takes in a live process: one that is running, or one that is about to exec. */
void tasks_adopt(struct tasks *tasks, pid_t pid, bool is_running);

/* Takes in a PERF_RECORD_MMAP, MMAP2, COMM, FORK, EXIT or LOST, and ignores other records. */
void tasks_follow(struct tasks *tasks, struct perf_event_header header, struct cursor body);

/* Adds the thread if it is new. The pointer holds until the next record is followed. */
struct task_thread *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid);

/* For an owner that follows no records. */
void tasks_remove_thread(struct tasks *tasks, pid_t tid);
void tasks_read_mappings(struct tasks *tasks, struct task_thread *thread);

/* NULL when there is none. */
struct task_thread *tasks_find_thread(const struct tasks *tasks, pid_t tid);

/* The main thread of `first`, even when it has ended. */
struct task_thread *tasks_first_thread(struct tasks *tasks);

struct sample_unwinder *tasks_unwinder(struct tasks *tasks);

/* The frames of the sample's stack copy, as sample_unwinder_walk() gives them. A native frame's
 * module is the number of its mapped_file. */
const struct walk *tasks_unwind(struct tasks *tasks, struct task_thread *thread,
                                const struct perf_sample *sample);

void tasks_free(struct tasks *tasks);

#endif
