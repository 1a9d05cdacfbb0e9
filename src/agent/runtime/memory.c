#include "agent/runtime/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "agent/runtime/sandbox.h"
#include "common/base/hash.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

enum { SMALLEST_PAGE_BYTES = 4096, BLOCK_BYTES = 64 * 1024 };

/* The kernel reads the new mask before it finds that the request means nothing. */
static bool is_readable(uintptr_t address)
{
    enum { NO_SUCH_REQUEST = -1 };
    return SYSTEM_CALL(SYS_rt_sigprocmask, NO_SUCH_REQUEST, align_down(address, sizeof(uint64_t)),
                       NULL, sizeof(uint64_t)) == -EINVAL;
}

static bool read_pages(uintptr_t *known_pages, uintptr_t address, void *into, size_t size)
{
    if (address + size < address)
        return false;
    for (uintptr_t page = align_down(address, SMALLEST_PAGE_BYTES); page < address + size;
         page += SMALLEST_PAGE_BYTES) {
        uintptr_t *known =
            known_pages ? &known_pages[page / SMALLEST_PAGE_BYTES % MEMORY_KNOWN_PAGES] : NULL;
        /* The wanted bytes themselves, which are then in the processor's cache. */
        if (!page || ((!known || *known != page) && !is_readable(GREATER(page, address))))
            return false;
        if (known)
            *known = page;
    }
    memcpy(into, (const void *)address, size);
    return true;
}

bool memory_read(uintptr_t address, void *into, size_t size)
{
    return read_pages(NULL, address, into, size);
}

struct piped_copy {
    uintptr_t address;
    char *into;
    size_t size; /* what is left */
};

/* A pipe always has room for a page. */
static void copy_through_pipe(void *state)
{
    struct piped_copy *copy = state;
    int ends[2] = { -1, -1 };
    if (SYSTEM_CALL(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return;
    while (copy->size > 0) {
        long piece = (long)LESSER(copy->size, (size_t)SMALLEST_PAGE_BYTES);
        if (SYSTEM_CALL(SYS_write, ends[1], copy->address, piece) != piece ||
            SYSTEM_CALL(SYS_read, ends[0], copy->into, piece) != piece)
            break;
        *copy =
            (struct piped_copy){ copy->address + piece, copy->into + piece, copy->size - piece };
    }
    SYSTEM_CALL(SYS_close, ends[0]);
    SYSTEM_CALL(SYS_close, ends[1]);
}

static bool copy_in_sandbox(uintptr_t address, void *into, size_t size)
{
    if (private_files_is_only_thread())
        return memory_read(address, into, size);
    struct piped_copy copy = { address, into, size };
    if (sandbox_allows(SANDBOX_PIPES))
        private_files_run(copy_through_pipe, &copy);
    return copy.size == 0;
}

bool memory_copy(uintptr_t address, void *into, size_t size)
{
    struct iovec to = { .iov_base = into, .iov_len = size };
    struct iovec from = { .iov_base = (void *)address, .iov_len = size };
    long copied = -EPERM;
    if (sandbox_allows(SANDBOX_MEMORY_COPY))
        copied = SYSTEM_CALL(SYS_process_vm_readv, SYSTEM_CALL(SYS_gettid), &to, 1, &from, 1, 0);
    if (copied < 0 && copied != -EFAULT)
        return copy_in_sandbox(address, into, size);
    return copied == (long)size;
}

bool memory_copy_string(uintptr_t address, char *into, size_t size)
{
    enum { PIECE_BYTES = 256 };
    for (size_t done = 0; done < size;) {
        size_t piece = LESSER(PIECE_BYTES - (address + done) % PIECE_BYTES, size - done);
        if (!memory_copy(address + done, into + done, piece))
            return false;
        if (memchr(into + done, '\0', piece))
            return true;
        done += piece;
    }
    return false;
}

static bool read_outside(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    struct probing_window *probing = (struct probing_window *)window;
    if (!probing->has_known_pages)
        memset(probing->known_pages, 0, sizeof probing->known_pages);
    probing->has_known_pages = true;
    return read_pages(probing->known_pages, address, into, size);
}

void memory_open_window(struct probing_window *probing, uintptr_t low, uintptr_t high)
{
    probing->window =
        (struct stack_window){ .low = low, .high = high, .read_outside = read_outside };
    probing->has_known_pages = false;
}

static bool copy_each_time(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    return memory_copy(address, into, size);
}

void memory_stop_probing(struct stack_window *window)
{
    if (window->read_outside == read_outside)
        window->read_outside = copy_each_time;
}

static bool copy_outside(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    struct copying_window *copying = (struct copying_window *)window;
    uintptr_t piece = align_down(address, MEMORY_PIECE_BYTES);
    if (!piece || size > MEMORY_PIECE_BYTES - (address - piece))
        return memory_copy(address, into, size);
    size_t slot = hash_word(piece) % MEMORY_PIECES;
    if (copying->piece_addresses[slot] != piece) {
        bool is_copied = memory_copy(piece, copying->pieces[slot], MEMORY_PIECE_BYTES);
        copying->piece_addresses[slot] = is_copied ? piece : 0;
        if (!is_copied)
            return false;
    }
    memcpy(into, copying->pieces[slot] + (address - piece), size);
    return true;
}

void memory_open_copying_window(struct copying_window *copying, uintptr_t low, uintptr_t high)
{
    copying->window =
        (struct stack_window){ .low = low, .high = high, .read_outside = copy_outside };
    memset(copying->piece_addresses, 0, sizeof copying->piece_addresses);
}

struct block {
    _Alignas(MEMORY_ALIGNMENT) _Atomic size_t used;
};

/* The first is there even if the program leaves no address space by the first sample. */
static union {
    struct block head;
    char bytes[BLOCK_BYTES];
} first_block;
static _Atomic(struct block *) present_block = &first_block.head;
static _Atomic size_t mapped_bytes;

static void *map_within_cap(size_t size)
{
    if (size > MEMORY_CAP_BYTES - mapped_bytes || mapped_bytes > MEMORY_CAP_BYTES)
        return NULL;
    void *memory = system_map_zeroes(size);
    mapped_bytes += memory ? size : 0;
    return memory;
}

void *memory_take(size_t size)
{
    if (size > BLOCK_BYTES / 4)
        return map_within_cap(size);
    size = align_up(size, MEMORY_ALIGNMENT);
    struct block *block = present_block;
    size_t start = sizeof *block + atomic_fetch_add(&block->used, size);
    if (start + size <= BLOCK_BYTES)
        return (char *)block + start;

    block = map_within_cap(BLOCK_BYTES);
    if (!block)
        return NULL;
    block->used = size;
    present_block = block;
    return block + 1;
}

void memory_populate(void *address, size_t size)
{
    if (sandbox_allows(SANDBOX_POPULATE))
        SYSTEM_CALL(SYS_madvise, address, size, MEMORY_POPULATE_ADVICE);
}
