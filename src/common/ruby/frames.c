#include "common/ruby/frames.h"

#include "common/base/architecture.h"

enum { MAX_STACK_WORDS = 1 << 30, MAX_BLOCK_NESTING = 256, OUTER_TAG_MASK = 3 };

/* glibc lists a thread's storage by module id, in a table that has its size before it. */
static uintptr_t storage_of_module(struct stack_window *memory, uintptr_t thread_pointer, size_t id)
{
    enum { ENTRY_BYTES = 16, TABLE_OFFSET = RUNS_ON_X86_64 ? 8 : 0 };
    uintptr_t table = ruby_read_word(memory, thread_pointer + TABLE_OFFSET);
    bool is_listed = table && id <= ruby_read_word(memory, table - ENTRY_BYTES);
    return is_listed ? ruby_read_word(memory, table + id * ENTRY_BYTES) : 0;
}

bool ruby_context_read(const struct ruby_target *target, struct stack_window *memory,
                       uintptr_t thread_pointer, struct ruby_context *context)
{
    uintptr_t base = thread_pointer;
    if (target->storage_module_id)
        base = storage_of_module(memory, thread_pointer, target->storage_module_id);
    uintptr_t address =
        ruby_is_pointer(base) ? ruby_read_word(memory, base + (uintptr_t)target->context_slot) : 0;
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

static bool runs_code(const struct ruby_control_frame *control, uintptr_t kind)
{
    switch (kind) {
    case RUBY_FRAME_METHOD:
    case RUBY_FRAME_BLOCK:
    case RUBY_FRAME_CLASS:
    case RUBY_FRAME_EVAL:
    case RUBY_FRAME_RESCUE:
        return control->iseq != 0;
    case RUBY_FRAME_TOP:
        return control->iseq != 0 && control->pc != 0; /* an extension's Init has no pc */
    default:
        return kind == RUBY_FRAME_C;
    }
}

bool ruby_frames_get(const struct ruby_frames *frames, size_t index, struct ruby_frame *frame)
{
    struct ruby_control_frame control;
    struct ruby_environment environment;
    if (!read_memory(frames, frames->top + index * frames->frame_bytes, &control, sizeof control) ||
        !read_environment(frames, control.environment, &environment))
        return false;
    uintptr_t kind = environment.flags & RUBY_FRAME_KIND_MASK;
    if (!runs_code(&control, kind))
        return false;
    *frame = (struct ruby_frame){
        .iseq = kind == RUBY_FRAME_C ? 0 : control.iseq,
        .pc = control.pc,
        .is_defined_method = environment.flags & RUBY_FRAME_IS_DEFINED_METHOD,
        .starts_run = kind != RUBY_FRAME_C && (environment.flags & RUBY_FRAME_STARTS_RUN),
    };
    for (int nesting = 0;
         !(environment.flags & (RUBY_FRAME_IS_OUTERMOST | RUBY_FRAME_IS_DEFINED_METHOD));
         nesting++) {
        if (nesting == MAX_BLOCK_NESTING ||
            !read_environment(frames, environment.outer & ~(uintptr_t)OUTER_TAG_MASK, &environment))
            return true;
    }
    frame->method = environment.method;
    return true;
}
