/* Copies a thread's Ruby frames, as a struct ruby_copy. The steps are those of
 * common/ruby/frames.c, arranged so that few of them call the kernel: control frames and the value
 * stack are read in bulk. */
#ifndef BPF_RUBY_FRAMES_H
#define BPF_RUBY_FRAMES_H

#include "bpf/record.h"
#include "common/ruby/copy.h"
#include "common/ruby/layout.h"

enum {
    RUBY_BATCH_FRAMES = 128,
    RUBY_LARGEST_FRAME_BYTES = 64,
    RUBY_BATCH_BYTES = RUBY_BATCH_FRAMES * RUBY_LARGEST_FRAME_BYTES,
    RUBY_VALUE_BYTES = 40 * 1024,
    RUBY_ENTRY_SLOTS = 1024,
    RUBY_DEEPEST_BLOCK = 256,
    RUBY_LARGEST_STACK_WORDS = 1 << 30,
};

struct ruby_pass {
    uint64_t next; /* the control frame */
    uint64_t left;
    uint64_t skipped; /* in the middle of a stack that is too deep */
    uint64_t frame_bytes;
    struct address_range copied_values;
    struct ruby_environment environment;
    uint8_t controls[RUBY_BATCH_BYTES + sizeof(struct ruby_control_frame)];
    uint8_t values[RUBY_VALUE_BYTES + sizeof(struct ruby_environment)];
    /* Words that earlier samples found to be method entries, to spare a miss in the processor's
     * cache. A wrong one only leaves the tool to look into the object itself. */
    uint64_t entries[RUBY_ENTRY_SLOTS];
};

_Static_assert(sizeof(struct ruby_pass) <= RECORD_WORK_WORDS * sizeof(uint64_t), "it must fit");

static __always_inline bool ruby_is_address(uint64_t word)
{
    return word % sizeof word == 0 && word >= 4096;
}

static __always_inline bool ruby_read_environment(struct ruby_pass *pass, uint64_t address)
{
    struct ruby_environment *environment = &pass->environment;
    uint64_t start = address - offsetof(struct ruby_environment, flags);
    if (!ruby_is_address(address))
        return false;
    if (start >= pass->copied_values.start && address < pass->copied_values.end)
        *environment =
            *(struct ruby_environment *)(pass->values + at_most(start - pass->copied_values.start,
                                                                RUBY_VALUE_BYTES));
    else
        read_user(environment, sizeof *environment, start);
    return environment->flags & 1;
}

static __always_inline bool ruby_is_of_method(const struct ruby_environment *environment)
{
    return environment->flags & (RUBY_FRAME_IS_OUTERMOST | RUBY_FRAME_IS_DEFINED_METHOD);
}

static long ruby_leave_block(uint32_t turn, struct record **context)
{
    (void)turn;
    struct ruby_pass *pass = (void *)(*context)->work;
    if (ruby_read_environment(pass, pass->environment.outer & ~UINT64_C(3)))
        return stop_if(ruby_is_of_method(&pass->environment));
    pass->environment.flags = 0;
    return 1;
}

/* The method entry that the word is or holds, or 0. Special variables, and the scopes of code that
 * is in no method, may be collected before the tool could look into them. */
static __always_inline uint64_t ruby_find_entry(struct ruby_pass *pass, uint64_t word)
{
    uint64_t *slot = &pass->entries[word / sizeof word % RUBY_ENTRY_SLOTS];
    uint64_t object[2]; /* its flags and class */
    if (*slot == word || !ruby_is_address(word) || !read_user(object, sizeof object, word))
        return word;
    if ((object[0] & RUBY_INTERNAL_MASK) == RUBY_INTERNAL_METHOD)
        return *slot = word;
    if ((object[0] & RUBY_INTERNAL_MASK) == RUBY_INTERNAL_VARIABLES) {
        word = object[1];
        if (!ruby_is_address(word) || !read_user(object, sizeof object, word) ||
            (object[0] & RUBY_INTERNAL_MASK) == RUBY_INTERNAL_METHOD)
            return word;
    }
    return (object[0] & RUBY_TYPE_MASK) == RUBY_TYPE_INTERNAL ? 0 : word;
}

static long ruby_copy_frame(uint32_t index, struct record **context)
{
    struct record *record = *context;
    struct ruby_pass *pass = (void *)record->work;
    if (index == RUBY_COPY_MAX_FRAMES / 2)
        pass->next += pass->skipped * pass->frame_bytes;
    if (index % RUBY_BATCH_FRAMES == 0) {
        uint64_t size = LESSER(pass->left, RUBY_BATCH_FRAMES) * pass->frame_bytes;
        read_user(pass->controls, at_most(size, RUBY_BATCH_BYTES), pass->next);
        pass->next += size;
        pass->left -= RUBY_BATCH_FRAMES;
    }
    const struct ruby_control_frame *control =
        (void *)(pass->controls +
                 at_most(index % RUBY_BATCH_FRAMES * pass->frame_bytes, RUBY_BATCH_BYTES));
    struct ruby_copied_frame *frame = record_end(record);
    *frame = (struct ruby_copied_frame){ .iseq = control->iseq, .pc = control->pc };
    if (ruby_read_environment(pass, control->environment)) {
        frame->flags = pass->environment.flags;
        if (!ruby_is_of_method(&pass->environment))
            bpf_loop(RUBY_DEEPEST_BLOCK, ruby_leave_block, &record, 0);
        if ((frame->flags & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_C)
            frame->method = pass->environment.method;
        else if (ruby_is_of_method(&pass->environment))
            frame->method = ruby_find_entry(pass, pass->environment.method);
    }
    record_note_code(record, frame->pc + 3 * frame->method);
    return stop_if(!record_extend(record, sizeof *frame));
}

static __always_inline uint64_t ruby_find_context(const struct ruby_plan *plan, uint64_t base)
{
    enum { ENTRY_BYTES = 16, TABLE_OFFSET = COPY_IS_X86_64 ? 8 : 0 };
    if (plan->storage_module_id) {
        uint64_t table = read_user_word(base + TABLE_OFFSET);
        if (!table || plan->storage_module_id > read_user_word(table - ENTRY_BYTES))
            return 0;
        base = read_user_word(table + plan->storage_module_id * ENTRY_BYTES);
    }
    return ruby_is_address(base) ? read_user_word(base + plan->context_slot) : 0;
}

/* The callers' environments lie below the top frame's sp, unless they have moved to the heap. */
static __always_inline void ruby_copy_values(struct ruby_pass *pass,
                                             const struct ruby_context *context)
{
    uint64_t end = read_user_word(context->top_frame + offsetof(struct ruby_control_frame, sp));
    uint64_t size = at_most(end - context->stack, RUBY_VALUE_BYTES);
    if (end > context->top_frame || !read_user(pass->values, size, end - size))
        size = 0;
    pass->copied_values = (struct address_range){ end - size, end };
}

static __always_inline void ruby_copy_frames(struct record *record, const struct ruby_plan *plan)
{
    struct ruby_pass *pass = (void *)record->work;
    struct ruby_context context;
    uint64_t address = ruby_find_context(plan, record->header.thread_pointer);
    if (!ruby_is_address(address) || !read_user(&context, sizeof context, address))
        return;
    uint64_t end = context.stack + context.stack_words * sizeof(ruby_value);
    if (!ruby_is_address(context.stack) || context.stack_words > RUBY_LARGEST_STACK_WORDS ||
        context.top_frame <= context.stack || context.top_frame >= end ||
        (end - context.top_frame) % plan->frame_bytes != 0)
        return;
    record->not_stack = (struct address_range){ context.stack, end };
    uint64_t count = (end - context.top_frame) / plan->frame_bytes;
    pass->next = context.top_frame;
    pass->left = LESSER(count, RUBY_COPY_MAX_FRAMES);
    pass->skipped = count - pass->left;
    pass->frame_bytes = plan->frame_bytes;
    ruby_copy_values(pass, &context);

    record_begin_part(record, COPY_FRAMES + COPY_RUBY, 0);
    struct ruby_copy *copy = record_end(record);
    *copy = (struct ruby_copy){ .tag = context.tag,
                                .thread = context.thread,
                                .gap = pass->skipped ? RUBY_COPY_MAX_FRAMES / 2 : 0 };
    if (plan->lock_holder)
        copy->lock_holder =
            read_user_word(read_user_word(context.thread + RUBY_THREAD_RACTOR) + plan->lock_holder);
    if (plan->gc_flags)
        read_user(&copy->gc_flags, sizeof copy->gc_flags, plan->gc_flags);
    if (plan->gc_count)
        copy->gc_count = read_user_word(plan->gc_count);
    if (record_extend(record, sizeof *copy))
        bpf_loop(pass->left, ruby_copy_frame, &record, 0);
}

#endif
