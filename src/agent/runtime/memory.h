/* Reading the program's memory without faulting, and memory of the agent's own. Async-signal-safe.
 */
#ifndef AGENT_RUNTIME_MEMORY_H
#define AGENT_RUNTIME_MEMORY_H

#include "common/unwind/memory.h"

/* Asks the kernel about each page first: a system call of some 100 ns. Memory that another thread
 * may unmap meanwhile needs memory_copy(). */
bool memory_read(uintptr_t address, void *into, size_t size);
/* Has the kernel do the copy, which takes about a microsecond. Where a seccomp filter forbids that,
 * it goes through a pipe, which may take fifty; and where that is forbidden too, it fails. */
bool memory_copy(uintptr_t address, void *into, size_t size);

/* The same for a string, which with its NUL must fit in `size`. */
bool memory_copy_string(uintptr_t address, char *into, size_t size);

enum { MEMORY_KNOWN_PAGES = 32 };

/* A window that falls back on memory_read(), and asks about a page only once. It is for one
 * moment: open it anew for each sample. */
struct probing_window {
    struct stack_window window;
    uintptr_t known_pages[MEMORY_KNOWN_PAGES];
    bool has_known_pages;
};

/* [low, high) is known to be readable. */
void memory_open_window(struct probing_window *probing, uintptr_t low, uintptr_t high);

/* Makes such a window fall back on memory_copy() instead. Leaves any other as it is. */
void memory_stop_probing(struct stack_window *window);

enum { MEMORY_PIECE_BYTES = 512, MEMORY_PIECES = 32 };

/* A window for memory that other threads are changing: it falls back on memory_copy(), a piece at a
 * time. It too is for one moment. */
struct copying_window {
    struct stack_window window;
    uintptr_t piece_addresses[MEMORY_PIECES];
    char pieces[MEMORY_PIECES][MEMORY_PIECE_BYTES];
};

void memory_open_copying_window(struct copying_window *copying, uintptr_t low, uintptr_t high);

/* Zeroed, aligned to 16 bytes, never freed, and inherited by forks. NULL when the system or the
 * cap of MEMORY_CAP_BYTES refuses. Lock-free. */
void *memory_take(size_t size);
enum { MEMORY_CAP_BYTES = 256 << 20, MEMORY_ALIGNMENT = 16 };

/* For a table that is about to be used all over. Each page would otherwise fault when it is first
 * read, and again when it is written. It does nothing before Linux 5.14. */
void memory_populate(void *address, size_t size);
enum { MEMORY_POPULATE_ADVICE = 23 }; /* MADV_POPULATE_WRITE */

#endif
