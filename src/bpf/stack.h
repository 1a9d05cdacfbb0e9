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
    /* The kernel maps nothing else this near to the first thread's stack. */
    FIRST_STACK_BYTES = 128 << 20,
    SIGNAL_FRAME_BYTES = 16 * 1024,
    SIGNAL_FRAME_ALIGNMENT = 16,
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

static __always_inline void stack_copy_from(struct record *record, uint64_t sp)
{
    const struct copy_header *header = &record->header;
    struct address_range gap = record->not_stack;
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
    uint64_t root = header->image.start_stack;
    if (is_whole || root - sp > FIRST_STACK_BYTES)
        return;
    record_begin_part(record, COPY_ROOT, root - COPY_ROOT_BYTES);
    if (read_user(record_end(record), COPY_ROOT_BYTES, root - COPY_ROOT_BYTES))
        record_extend(record, COPY_ROOT_BYTES);
}

struct signal_search {
    struct address_range stack;
    uint64_t interrupted_sp;
};

/* The outermost signal's ucontext_t is near the alternate stack's end, and has that stack's start.
 */
static long signal_search_step(uint32_t turn, struct record **context)
{
    enum { STACK_OFFSET = 16, SP_OFFSET = COPY_IS_X86_64 ? 160 : 432 };
    struct signal_search *search = (void *)(*context)->work;
    uint64_t address = (search->stack.end & -(uint64_t)SIGNAL_FRAME_ALIGNMENT) - SP_OFFSET -
                       (uint64_t)turn * SIGNAL_FRAME_ALIGNMENT;
    bool is_found = read_user_word(address + STACK_OFFSET) == search->stack.start;
    if (is_found)
        search->interrupted_sp = read_user_word(address + SP_OFFSET);
    return stop_if(is_found);
}

static __always_inline void stack_copy(struct record *record)
{
    struct copy_header *header = &record->header;
    if (!COPY_IS_X86_64)
        context_switch_resolve(header->registers, &header->registers[COPY_REGISTER_SP],
                               &header->registers[COPY_REGISTER_SP + 1], stack_word, NULL);
    uint64_t sp = header->registers[COPY_REGISTER_SP];
    const struct task_struct *task = bpf_get_current_task_btf();
    struct address_range alternate = { task->sas_ss_sp, task->sas_ss_sp + task->sas_ss_size };
    if (sp - alternate.start < task->sas_ss_size && alternate.end - sp <= STACK_TOP_BYTES) {
        stack_copy_range(record, (struct address_range){ sp, alternate.end }, true);
        struct signal_search *search = (void *)record->work;
        *search = (struct signal_search){ alternate, 0 };
        bpf_loop(SIGNAL_FRAME_BYTES / SIGNAL_FRAME_ALIGNMENT, signal_search_step, &record, 0);
        sp = search->interrupted_sp;
    }
    if (sp)
        stack_copy_from(record, sp);
}

#endif
