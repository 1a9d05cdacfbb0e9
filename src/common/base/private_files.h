/* Lets the agent open files without taking a descriptor number that the program can see.
 * Async-signal-safe. Until private_files_enable(), as in the tool, the functions are plain calls.
 */
#ifndef COMMON_BASE_PRIVATE_FILES_H
#define COMMON_BASE_PRIVATE_FILES_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* A helper's are exactly those of pthread_create(): seccomp filters and emulators allow no others.
 */
enum {
    PRIVATE_FILES_CLONE_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                                CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID |
                                CLONE_CHILD_CLEARTID
};

/* Calls `function` with all signals blocked, and waits for it. It must close what it opens, and
 * cannot count on the program's descriptors. In a process with one thread, nothing can watch, and
 * the call is direct (5 us). Otherwise a helper thread with an empty descriptor table makes it
 * (50 us), on the caller's stack and with its thread-local storage, but with a thread id of its
 * own. Calls may nest, at no cost. Returns 0, or an errno if `function` was not called. */
int private_files_run(void (*function)(void *), void *argument);

/* The same, but with a helper even in a process with one thread. For a file that the program may
 * have locked: closing any descriptor of it in the program's table would drop its fcntl() locks. */
int private_files_run_in_helper(void (*function)(void *), void *argument);

void private_files_enable(void);
/* While the program cannot have started a thread. Asking /proc is slow in a new process. */
void private_files_note_alone(bool is_alone);
/* The calling thread has a descriptor table of its own, and so needs no helper. */
void private_files_adopt_thread(void);
/* For good: a seccomp filter would kill for a helper's system calls. */
void private_files_forbid_helpers(void);
/* For good: another process shares the descriptor table. */
void private_files_note_sharing(void);
/* In the child of a fork. */
void private_files_reset(void);

/* After the program has closed a descriptor. For a moment, a helper that is starting holds the
 * program's files too, with their locks, ports and places in epoll sets: waits until none does. */
void private_files_after_close(void);
/* 1 before another thread of the agent's gets such a copy of the table, -1 once it has emptied it.
 */
void private_files_count_holders(int change);

/* The CPU time of all helpers so far. */
int64_t private_files_helper_ns(void);

/* Whether the caller is the only thread of its process. */
bool private_files_is_only_thread(void);

/* After the program was refused a thread: a helper may have counted against its limit. Waits until
 * those that were started are gone, and returns how many that is. */
uint32_t private_files_wait_for_helpers(void);
uint32_t private_files_helpers_started(void);

#endif
