/* Another process's memory as a stack_window. It is read by pages, and the latest are kept. */
#ifndef TOOL_PROCESS_LIVE_MEMORY_H
#define TOOL_PROCESS_LIVE_MEMORY_H

#include <sys/types.h>

#include "common/unwind/memory.h"

enum { LIVE_PAGE_BYTES = 4096, LIVE_PAGES = 32 };

/* Needs no initial value. */
struct live_memory {
    struct stack_window window;
    pid_t pid; /* for when the thread has ended */
    pid_t tid;
    int refusal; /* EPERM or ENOSYS once the kernel has refused a read; else 0 */
    uintptr_t starts[LIVE_PAGES];
    char pages[LIVE_PAGES][LIVE_PAGE_BYTES];
};

/* Forgets what was read before. */
struct stack_window *live_memory_open(struct live_memory *memory, pid_t pid, pid_t tid);

/* A thread's thread pointer, without stopping it; or 0. The C library gives it away by the place of
 * its list of robust mutexes. */
uintptr_t live_memory_thread_pointer(struct stack_window *memory, pid_t tid);

#endif
