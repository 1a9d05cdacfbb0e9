/* What a language provides in order to be seen from outside its process. The rows are listed in
 * interpreters.c. A sample goes through two steps:
 *
 *     copy     at the instant of the sample, by a plan: in BPF, in the tracer that stops the
 * thread, or in chiri for a thread that is blocked. It takes raw frames and follows no names. weave
 * in chiri, a little later: names the frames from the live process, and places them.
 *
 * The process's memory is untrusted: every read is checked, and every loop is bounded. */
#ifndef TOOL_PROCESS_INTERPRETER_H
#define TOOL_PROCESS_INTERPRETER_H

#include "common/spool/writer.h"
#include "common/wall/wait.h"
#include "common/weave/weave.h"
#include "tool/process/unwind_tables.h"

enum interpreter_id { INTERPRETER_RUBY, INTERPRETER_PYTHON, INTERPRETER_COUNT };

enum {
    INTERPRETER_PLAN_WORDS = 32,
    INTERPRETER_COPY_BYTES = 72 * 1024,
};

/* All that a copier must know of one VM: a structure of the language's, with no pointer into chiri,
 * such as struct ruby_plan. It holds for forks too. */
struct interpreter_plan {
    uint64_t words[INTERPRETER_PLAN_WORDS];
};

/* The way to one live process, for the length of a call. */
struct interpreter_access {
    pid_t pid;
    pid_t tid;
    struct stack_window *memory; /* as it is now */
    const struct address_space *space;
    struct unwind_tables *tables;
    /* The rest is set only for `weave`. The writer's spool may differ from one call to the next. */
    struct spool_writer *writer;
    void (*describe_file)(void *context, const struct mapped_file *file); /* to that spool */
    void *context;
};

/* A thread as its interpreter sees it. All zeroes is one that no interpreter knows. */
struct interpreter_thread {
    uintptr_t id;    /* the VM's own structure for it, or 0 */
    bool holds_lock; /* the GVL or GIL */
    /* It belongs to the VM and runs none of the program's work, as a timer thread does. */
    bool is_idle;
    bool has_new_code; /* its last stack had a function that none had before */
    bool is_queued;    /* for that lock, at an earlier look at this wait */
};

/* One sample of one thread. */
struct interpreter_sample {
    const struct walk *walk; /* of at most WEAVE_MAX_NATIVE_FRAMES, and at least one */
    const struct unwind_frame *start;
    uintptr_t thread_pointer; /* or 0 */
    struct cursor copy;       /* empty when the thread had no frames to copy */
    bool is_still;            /* the thread has not run since: its memory is as it was */
};

/* `vm` is the language's own state for one process image. */
struct interpreter {
    /* Whether the file has the VM's code. Asked once for each file. */
    bool (*is_in_file)(const struct elf_file *elf);
    /* `code` is a mapping of that file. The VM may not have begun to run. */
    void *(*open)(const struct mapping *code);
    /* What was discovered holds for the child, but it has a spool of its own. */
    void *(*fork)(const void *vm);
    void (*close)(void *vm);

    /* Fills in the plan, or returns false to be asked again later. The thread, which is running
     * meanwhile, may be any of the process's. */
    bool (*discover)(void *vm, const struct interpreter_access *access, uintptr_t thread_pointer,
                     struct interpreter_plan *plan);
    /* Why there is no plan, or what is missing from the frames, as a warning with its fix. NULL if
     * all is well, or if the VM may yet start. */
    const char *(*find_trouble)(const void *vm);

    /* Writes the thread's raw frames, and returns their size: at most INTERPRETER_COPY_BYTES, and 0
     * for a thread without any. `into` is aligned to 8. It runs in a fork of chiri too, and
     * allocates nothing. */
    size_t (*copy)(const struct interpreter_plan *plan, struct stack_window *memory,
                   uintptr_t thread_pointer, void *into);
    /* Where the thread's native stack ends, if the VM keeps its own stack right above it; or 0. As
     * `copy`. May be NULL. */
    uintptr_t (*find_stack_end)(const struct interpreter_plan *plan, struct stack_window *memory,
                                uintptr_t thread_pointer);
    /* As in struct unwinder; may be NULL. */
    enum unwind_result (*step_generated)(const void *vm, const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame);
    /* Adds the frames, and writes to the spool the records that the agent would. Updates `thread`,
     * which is as the last call for this thread left it. */
    void (*weave)(void *vm, const struct interpreter_access *access,
                  const struct interpreter_sample *sample, struct weave *weave,
                  struct interpreter_thread *thread);
    /* At each look at a blocked thread that has an `id`: corrects what its system call says of its
     * wait, as the agent's explain_wait does. May be NULL. */
    void (*inspect)(void *vm, const struct interpreter_access *access,
                    struct interpreter_thread *thread, struct wait *wait);
};

/* The address in the file's own terms of a symbol that it defines and exports, or 0. `size` may be
 * NULL. */
uint64_t interpreter_find_symbol(const struct elf_file *elf, const char *name, uint64_t *size);

/* The word that a walk gives for an address. With a writer, its spool learns of the file. */
frame_word interpreter_word_at(const struct interpreter_access *access, uintptr_t address);

/* The function that holds an address, by the unwind tables. False when they have none there. */
bool interpreter_function_at(const struct interpreter_access *access, uintptr_t address,
                             uintptr_t *start, size_t *size);

#endif
