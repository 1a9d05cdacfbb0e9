#include "common/ruby/frames.h"

#include "common/base/architecture.h"

enum { MAX_STACK_WORDS = 1 << 30 };

/* glibc lists a thread's storage by module id, in a table that has its size before it. */
static uintptr_t storage_of_module(struct stack_window *memory, uintptr_t thread_pointer, size_t id)
{
    enum { ENTRY_BYTES = 16, TABLE_OFFSET = RUNS_ON_X86_64 ? 8 : 0 };
    uintptr_t table = ruby_read_word(memory, thread_pointer + TABLE_OFFSET);
    bool is_listed = table && id <= ruby_read_word(memory, table - ENTRY_BYTES);
    return is_listed ? ruby_read_word(memory, table + id * ENTRY_BYTES) : 0;
}

uintptr_t ruby_context_slot(const struct ruby_target *target, struct stack_window *memory,
                            uintptr_t thread_pointer)
{
    uintptr_t base = thread_pointer;
    if (target->storage_module_id)
        base = storage_of_module(memory, thread_pointer, target->storage_module_id);
    return ruby_is_pointer(base) ? base + (uintptr_t)target->context_slot : 0;
}

bool ruby_context_read(const struct ruby_target *target, struct stack_window *memory,
                       uintptr_t thread_pointer, struct ruby_context *context)
{
    uintptr_t slot = ruby_context_slot(target, memory, thread_pointer);
    uintptr_t address = slot ? ruby_read_word(memory, slot) : 0;
    if (!ruby_is_pointer(address) || !window_read(memory, address, context, sizeof *context) ||
        !ruby_is_pointer(context->stack) || context->stack_words > MAX_STACK_WORDS)
        return false;
    uintptr_t end = context->stack + context->stack_words * sizeof(ruby_value);
    return context->top_frame > context->stack && context->top_frame < end &&
           (end - context->top_frame) % target->layout.frame_bytes == 0;
}

void ruby_frames_open(struct ruby_frames *frames, const struct ruby_target *target,
                      struct stack_window *memory, const struct ruby_context *context,
                      const void *stack)
{
    uintptr_t end = context->stack + context->stack_words * sizeof(ruby_value);
    *frames = (struct ruby_frames){
        .top = context->top_frame,
        .frame_bytes = target->layout.frame_bytes,
        .count = (end - context->top_frame) / target->layout.frame_bytes,
        .memory = memory,
    };
    if (stack)
        frames->stack =
            (struct stack_window){ context->stack, end, (uintptr_t)stack - context->stack };
}

/* No frame's pointers are certain: calling a continuation overwrites the whole stack in place. */
static inline bool read_memory(const struct ruby_frames *frames, uintptr_t address, void *into,
                               size_t size)
{
    if (UNLIKELY(!window_holds(&frames->stack, address, size)))
        return window_read(frames->memory, address, into, size);
    memcpy(into, (const void *)(address + frames->stack.offset), size);
    return true;
}

static inline bool read_environment(const struct ruby_frames *frames, uintptr_t address,
                                    struct ruby_environment *environment)
{
    /* The flags look like a small integer, which the collector passes over. */
    return ruby_is_pointer(address) &&
           read_memory(frames, address - offsetof(struct ruby_environment, flags), environment,
                       sizeof *environment) &&
           (environment->flags & 1);
}

static bool runs_code(const struct ruby_copied_frame *raw)
{
    switch (raw->flags & RUBY_FRAME_KIND_MASK) {
    case RUBY_FRAME_METHOD:
    case RUBY_FRAME_BLOCK:
    case RUBY_FRAME_CLASS:
    case RUBY_FRAME_EVAL:
    case RUBY_FRAME_RESCUE:
        return raw->iseq != 0;
    case RUBY_FRAME_TOP:
        return raw->iseq != 0 && raw->pc != 0; /* an extension's Init has no pc */
    case RUBY_FRAME_C:
        return true;
    default:
        return false;
    }
}

static inline struct ruby_copied_frame read_frame(const struct ruby_frames *frames, size_t index)
{
    struct ruby_control_frame control;
    struct ruby_environment environment;
    if (!read_memory(frames, frames->top + index * frames->frame_bytes, &control, sizeof control) ||
        !read_environment(frames, control.environment, &environment))
        return (struct ruby_copied_frame){ 0 };
    struct ruby_copied_frame raw = { control.iseq, control.pc, environment.flags };
    for (int nesting = 0;
         !(environment.flags & (RUBY_FRAME_IS_OUTERMOST | RUBY_FRAME_IS_DEFINED_METHOD));
         nesting++) {
        if (nesting == RUBY_MAX_BLOCK_NESTING ||
            !read_environment(frames, environment.outer & ~(uintptr_t)RUBY_OUTER_TAG_MASK,
                              &environment))
            return raw;
    }
    raw.method = environment.method;
    return raw;
}

bool ruby_frames_get(const struct ruby_frames *frames, size_t index, struct ruby_frame *frame)
{
    struct ruby_copied_frame raw =
        frames->copied ? frames->copied[index] : read_frame(frames, index);
    if (!runs_code(&raw))
        return false;
    bool is_c = (raw.flags & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_C;
    *frame = (struct ruby_frame){
        .iseq = is_c ? 0 : raw.iseq,
        .method = raw.method,
        .pc = raw.pc,
        .is_defined_method = raw.flags & RUBY_FRAME_IS_DEFINED_METHOD,
        .starts_run = !is_c && (raw.flags & RUBY_FRAME_STARTS_RUN),
    };
    return true;
}

bool ruby_frame_find_entry(struct stack_window *memory, ruby_value word, ruby_value *entry)
{
    enum { INTERNAL = RUBY_INTERNAL_METHOD & RUBY_TYPE_MASK };
    struct ruby_object object;
    *entry = 0;
    if (!ruby_is_pointer(word))
        return true;
    if (!ruby_read_object(memory, word, &object))
        return false;
    if (ruby_is_internal(&object, RUBY_INTERNAL_VARIABLES)) {
        word = object.class;
        if (!ruby_is_pointer(word))
            return true;
        if (!ruby_read_object(memory, word, &object))
            return false;
    }
    *entry = ruby_is_internal(&object, RUBY_INTERNAL_METHOD) ? word : 0;
    return (object.flags & RUBY_TYPE_MASK) == INTERNAL;
}

/* Special variables, and the scopes of code that is in no method, may be gone before they could be
 * looked into. */
static struct ruby_copied_frame copy_frame(const struct ruby_frames *frames, size_t index)
{
    struct ruby_copied_frame raw = read_frame(frames, index);
    ruby_value entry;
    if (ruby_frame_find_entry(frames->memory, raw.method, &entry))
        raw.method = entry;
    return raw;
}

size_t ruby_copy_make(const struct ruby_plan *plan, struct stack_window *memory,
                      uintptr_t thread_pointer, struct ruby_copy *copy)
{
    const struct ruby_target target = ruby_target_of_plan(plan);
    struct ruby_context context;
    if (!ruby_context_read(&target, memory, thread_pointer, &context))
        return 0;
    *copy = (struct ruby_copy){ .tag = context.tag, .thread = context.thread };
    if (plan->lock_holder)
        copy->lock_holder =
            ruby_read_word(memory, ruby_read_word(memory, context.thread + RUBY_THREAD_RACTOR) +
                                       plan->lock_holder);
    copy->gc_count = ruby_read_word(memory, plan->gc_count);
    copy->gc_flags = (uint32_t)ruby_read_word(memory, plan->gc_flags);

    struct ruby_frames frames;
    ruby_frames_open(&frames, &target, memory, &context, NULL);
    struct ruby_copied_frame *copied = (struct ruby_copied_frame *)(copy + 1);
    size_t count = LESSER(frames.count, RUBY_COPY_MAX_FRAMES);
    copy->gap = count < frames.count ? RUBY_COPY_MAX_FRAMES / 2 : 0;
    for (size_t i = 0; i < count; i++)
        copied[i] = copy_frame(&frames, i < copy->gap ? i : i + frames.count - count);
    return sizeof *copy + count * sizeof *copied;
}
