/* Walks a stack by .eh_frame. All of it is async-signal-safe: it takes no lock, allocates nothing,
 * leaves errno alone, and reads the program's stack and code only through a stack_window. */
#ifndef COMMON_UNWIND_UNWIND_H
#define COMMON_UNWIND_UNWIND_H

#include <ucontext.h>

#include "common/spool/frame_word.h"
#include "common/unwind/memory.h"

/* DWARF's numbers. On x86-64, UNWIND_RETURN is a column of the tables and not a register. */
#if defined(__x86_64__)
enum { UNWIND_FP = 6, UNWIND_SP = 7, UNWIND_RETURN = 16 };
#else
enum { UNWIND_FP = 29, UNWIND_SP = 31, UNWIND_RETURN = 30 };
#endif
enum { UNWIND_REGISTER_COUNT = 32 };

/* The state of one frame. pc and sp alone are enough to start from. */
struct unwind_frame {
    uintptr_t pc;
    uintptr_t sp;
    /* By DWARF number, where the bit of `known` is set. */
    uintptr_t registers[UNWIND_REGISTER_COUNT];
    uint32_t known;
    /* pc is the next instruction to run, not a return address. */
    bool is_interrupted;
};

/* A row of .eh_frame_hdr's search table: two addresses, each less `header_address`. */
struct unwind_index_row {
    int32_t function;
    int32_t entry;
};

/* An executable or library as it is loaded. */
struct unwind_module {
    /* Names these exact contents: cached rules are keyed by it. Above 0, below FRAME_MAX_MODULES.
     */
    uint32_t number;
    uintptr_t start;
    uintptr_t end;
    uintptr_t bias; /* an address in the program, less the same in the ELF file */
    /* The loaded segment that holds the unwind tables: readable at `tables`, and at
     * `tables_address` in the ELF file's terms. */
    const uint8_t *tables;
    size_t tables_size;
    uintptr_t tables_address;
    uintptr_t header_address; /* of .eh_frame_hdr in the same terms, or 0 */
    /* For a file without that section: sorted rows to search in its place. Otherwise NULL. */
    const struct unwind_index_row *index;
    size_t index_count;
};

/* Rules already worked out. Threads may share one. UNWIND_CACHE_BYTES of zeroed, page-aligned
 * memory are an empty cache. */
struct unwind_cache;
enum { UNWIND_CACHE_BYTES = 512 * 1024 };

enum unwind_result {
    UNWIND_STEPPED,
    UNWIND_AT_ROOT, /* the frame is the first of its thread or coroutine */
    UNWIND_FAILED,
};

struct unwinder {
    struct unwind_cache *cache;
    /* NULL when `address` is in no module. The result holds until the walk ends. */
    const struct unwind_module *(*find_module)(void *context, uintptr_t address);
    /* Tried first for code that is in no module; may be NULL. On anything but UNWIND_STEPPED it
     * leaves `frame` alone, and after UNWIND_FAILED the unwinder tries its own ways. */
    enum unwind_result (*step_generated)(const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame);
    void *context;
    /* Whether `address` is in executable memory; may be NULL. Asked only about a return address
     * whose code cannot be read, which is otherwise not believed. */
    bool (*is_code)(void *context, uintptr_t address);
};

struct walked_frame {
    frame_word word;
    uintptr_t sp; /* the frame's locals lie between this and its caller's */
};

enum { WALK_MEMO_BITS = 9 };

/* The rules of one thread's recent return addresses. A deep stack has few different ones, and the
 * next stack mostly the same, so they fill a few lines here where the cache has a page for each.
 * Every frame is still read from the stack, so a memo never changes a result. Zeroes are an empty
 * one. */
struct walk_memo {
    size_t last_count; /* of frames that the last walk left in the same room */
    struct walk_memo_slot {
        _Alignas(16) frame_word word;
        uint64_t rule;
    } slots[1 << WALK_MEMO_BITS];
};

struct walk {
    /* In: room for `capacity` frames, at least 8, and the most steps to take. */
    struct walked_frame *frames;
    size_t capacity;
    size_t step_limit;
    /* Out: the frames, leaf first. When they do not fit, both ends are kept, with PSEUDO_OMITTED
     * between them. A stack that could not be finished ends with PSEUDO_TRUNCATED. */
    size_t count;
    size_t steps;
    uintptr_t last_pc;      /* of the frame at which a truncated walk stopped */
    bool has_generated;     /* some frame is FRAME_GENERATED */
    struct walk_memo *memo; /* in and out; may be NULL */
};

static inline bool unwind_frame_has(const struct unwind_frame *frame, unsigned number)
{
    return number < UNWIND_REGISTER_COUNT && (frame->known >> number & 1);
}

static inline void unwind_frame_set(struct unwind_frame *frame, unsigned number, uintptr_t value)
{
    frame->registers[number] = value;
    frame->known |= UINT32_C(1) << number;
}

void unwind_frame_from_context(struct unwind_frame *frame, const ucontext_t *context);

/* Sets `frame` to the caller's own state at the call. It holds until the caller returns. */
void unwind_frame_here(struct unwind_frame *frame);

/* Walks from `start` to the root. */
void unwind_walk(const struct unwinder *unwinder, struct stack_window *stack,
                 const struct unwind_frame *start, struct walk *walk);

#endif
