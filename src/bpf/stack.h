/* Copies the part of the native stack that is in use. */
#ifndef BPF_STACK_H
#define BPF_STACK_H

#include "bpf/record.h"
#include "common/unwind/context_switch.h"

enum {
    STACK_WHOLE_BYTES = 256 * 1024,
    /* Of a stack that is deeper than that, or whose end is not known. */
    STACK_TOP_BYTES = 60 * 1024,
    STACK_PAGE_BYTES = 4096,
    STACK_MAX_STEPS = 2 * STACK_WHOLE_BYTES / STACK_PAGE_BYTES,
    SMALLEST_GOROUTINE_BYTES = 2048,
};

struct stack_pass {
    struct address_range left;
    uint64_t by_pages_until;
    bool is_in_part; /* the last part ends where `left` starts */
    bool skips_holes;
};

/* A read fails whole if one page is absent, as the unused middle of a large frame is. */
static long stack_step(uint32_t turn, struct record **context)
{
    (void)turn;
    struct record *record = *context;
    struct stack_pass *pass = (void *)record->work;
    uint64_t address = pass->left.start;
    if (address >= pass->left.end)
        return 1;
    bool is_by_pages = address < pass->by_pages_until;
    uint64_t size = at_most(pass->left.end - address, RECORD_STEP_BYTES);
    if (is_by_pages)
        size = LESSER(size, STACK_PAGE_BYTES - address % STACK_PAGE_BYTES);
    if (!pass->is_in_part)
        record_begin_part(record, COPY_MEMORY, address);
    pass->is_in_part = true;
    if (read_user(record_end(record), at_most(size, RECORD_STEP_BYTES), address)) {
        pass->left.start += size;
        return stop_if(!record_extend(record, size));
    }
    if (!is_by_pages) {
        pass->by_pages_until = address + size;
        return 0;
    }
    pass->left.start += size;
    pass->is_in_part = false;
    return stop_if(!pass->skips_holes);
}

static __always_inline void stack_copy_range(struct record *record, struct address_range range,
                                             bool skips_holes)
{
    *(struct stack_pass *)record->work = (struct stack_pass){ range, 0, false, skips_holes };
    bpf_loop(STACK_MAX_STEPS, stack_step, &record, 0);
}

/* Go keeps its goroutine in a register, and that starts with the bounds of the stack. */
static __always_inline uint64_t end_of_goroutine(const struct copy_header *header, uint64_t sp)
{
    struct address_range stack;
    read_user(&stack, sizeof stack, header->registers[REGISTER_GOROUTINE]);
    uint64_t size = stack.end - stack.start;
    bool is_stack = sp - stack.start < size && (size & (size - 1)) == 0 &&
                    (stack.start | size) % SMALLEST_GOROUTINE_BYTES == 0;
    return is_stack ? stack.end : 0;
}

/* The first thread's stack ends at start_stack, and another's below its thread pointer. What lies
 * below `sp` comes out as too far. */
static __always_inline uint64_t bytes_to_thread_end(const struct copy_header *header, uint64_t sp)
{
    return LESSER(header->image.start_stack - sp, header->thread_pointer - sp);
}

static __always_inline uint64_t stack_word(void *unused, uint64_t address)
{
    (void)unused;
    return read_user_word(address);
}

static __always_inline void stack_copy(struct record *record)
{
    struct copy_header *header = &record->header;
    if (!COPY_IS_X86_64)
        context_switch_resolve(header->registers, &header->registers[COPY_REGISTER_SP],
                               &header->registers[COPY_REGISTER_SP + 1], stack_word, NULL);
    struct address_range gap = record->not_stack;
    uint64_t sp = header->registers[COPY_REGISTER_SP];
    uint64_t to_end = bytes_to_thread_end(header, sp);
    uint64_t size = LESSER(to_end, gap.start - sp);
    if (size > STACK_TOP_BYTES) {
        uint64_t in_goroutine = end_of_goroutine(header, sp) - sp;
        size = LESSER(size, in_goroutine);
    }
    bool is_whole = size <= STACK_WHOLE_BYTES;
    stack_copy_range(record, (struct address_range){ sp, sp + (is_whole ? size : STACK_TOP_BYTES) },
                     is_whole);
    if (sp + size == gap.start && sp + to_end - gap.end <= STACK_TOP_BYTES)
        stack_copy_range(record, (struct address_range){ gap.end, sp + to_end }, true);
}

#endif
