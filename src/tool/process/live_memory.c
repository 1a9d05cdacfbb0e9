#include "tool/process/live_memory.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/architecture.h"
#include "tool/process/proc.h"

static bool read_direct(struct live_memory *memory, uintptr_t address, void *into, size_t size)
{
    errno = 0;
    if (proc_read_memory(memory->tid, address, into, size))
        return true;
    if (errno == ESRCH && memory->tid != memory->pid) {
        memory->tid = memory->pid;
        return proc_read_memory(memory->tid, address, into, size);
    }
    if (errno == EPERM || errno == ENOSYS)
        memory->refusal = errno;
    return false;
}

static bool read_paged(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    struct live_memory *memory = window->context;
    uintptr_t start = align_down(address, LIVE_PAGE_BYTES);
    if (!start || memory->refusal)
        return false;
    if (size > LIVE_PAGE_BYTES - (address - start))
        return read_direct(memory, address, into, size);
    size_t slot = start / LIVE_PAGE_BYTES % LIVE_PAGES;
    if (memory->starts[slot] != start) {
        memory->starts[slot] = 0;
        if (!read_direct(memory, start, memory->pages[slot], LIVE_PAGE_BYTES))
            return false;
        memory->starts[slot] = start;
    }
    memcpy(into, memory->pages[slot] + (address - start), size);
    return true;
}

struct stack_window *live_memory_open(struct live_memory *memory, pid_t pid, pid_t tid)
{
    memory->window = (struct stack_window){ .read_outside = read_paged, .context = memory };
    memory->pid = pid;
    memory->tid = tid;
    memory->refusal = 0;
    memset(memory->starts, 0, sizeof memory->starts);
    return &memory->window;
}

/* On x86-64 the thread pointer is the start of glibc's struct pthread, and points at itself twice.
 * On AArch64 it is that structure's end, where the table of modules' storage is named. That table
 * gives the first module's storage, which lies right beyond. */
static bool is_thread_pointer(struct stack_window *memory, uintptr_t address)
{
    enum { ENTRY_BYTES = 16, MOST_STATIC_BYTES = 1 << 16 };
    uintptr_t words[3];
    uintptr_t first;
    if (!window_read(memory, address, words, sizeof words))
        return false;
    if (RUNS_ON_X86_64)
        return words[0] == address && words[2] == address;
    return words[0] && window_read_word(memory, words[0] + ENTRY_BYTES, &first) &&
           first - address - ENTRY_BYTES < MOST_STATIC_BYTES;
}

uintptr_t live_memory_thread_pointer(struct stack_window *memory, pid_t tid)
{
    enum { ALIGNMENT = 16, MOST_BYTES = 4096 };
    uintptr_t list = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &list, &size) != 0 || !list)
        return 0;
    list = align_down(list, ALIGNMENT);
    for (uintptr_t distance = ALIGNMENT; distance < MOST_BYTES; distance += ALIGNMENT) {
        uintptr_t address = RUNS_ON_X86_64 ? list - distance : list + distance;
        if (is_thread_pointer(memory, address))
            return address;
    }
    return 0;
}
