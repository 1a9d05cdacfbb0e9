#include "agent/ruby/frames.h"

enum { MAX_BLOCK_NESTING = 256, OUTER_TAG_MASK = 3 };

void ruby_frames_open(struct ruby_frames *frames, const struct ruby_context *context,
                      struct stack_window *memory, bool is_own)
{
    uintptr_t end = context->stack + context->stack_words * sizeof(ruby_value);
    *frames = (struct ruby_frames){
        .context = *context,
        .count = (end - context->top_frame) / ruby_layout->frame_bytes,
        .memory = memory,
        .is_own = is_own,
    };
}

/* No frame's pointers are certain: calling a continuation overwrites the whole stack in place. */
static bool read_memory(const struct ruby_frames *frames, uintptr_t address, void *into,
                        size_t size)
{
    const struct ruby_context *context = &frames->context;
    bool is_on_stack = address - context->stack <= context->stack_words * sizeof(ruby_value) - size;
    if (frames->is_own && is_on_stack)
        return ruby_read(RUBY_READ_DIRECT, address, into, size);
    return window_read(frames->memory, address, into, size);
}

static bool read_environment(const struct ruby_frames *frames, uintptr_t address,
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
    if (!read_memory(frames, frames->context.top_frame + index * ruby_layout->frame_bytes, &control,
                     sizeof control) ||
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
