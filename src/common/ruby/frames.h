/* Captures a thread's raw frames from its execution context. Naming them is for methods.h. */
#ifndef COMMON_RUBY_FRAMES_H
#define COMMON_RUBY_FRAMES_H

#include "common/ruby/copy.h"
#include "common/ruby/target.h"

/* Where a thread has the address of its context. */
uintptr_t ruby_context_slot(const struct ruby_target *target, struct stack_window *memory,
                            uintptr_t thread_pointer);

/* The context that a thread last ran, by its thread pointer. A native thread outlives its Ruby
 * thread, so this may be a stale one; it is only known to have the shape of a context. */
bool ruby_context_read(const struct ruby_target *target, struct stack_window *memory,
                       uintptr_t thread_pointer, struct ruby_context *context);

struct ruby_frames {
    uintptr_t top;
    size_t frame_bytes;
    size_t count;
    struct stack_window stack;   /* the VM's, as far as it is at hand */
    struct stack_window *memory; /* for all else, such as environments on the heap */
    /* In place of those two, frames that were copied earlier; and as in struct ruby_copy. */
    const struct ruby_copied_frame *copied;
    size_t gap;
};

/* A frame that runs a method or a block. Its objects have not been looked at. */
struct ruby_frame {
    ruby_value iseq;   /* 0 for a method written in C */
    ruby_value method; /* as in struct ruby_environment */
    uintptr_t pc;
    bool is_defined_method; /* it is the block that define_method made the method from */
    bool starts_run;        /* it is the first frame of a run of vm_exec */
};

static inline bool ruby_is_internal(const struct ruby_object *object, uintptr_t type)
{
    return (object->flags & RUBY_INTERNAL_MASK) == type;
}

/* `stack` is NULL, or where the whole of the context's stack can be read: a copy, or for the
 * calling thread's own context the stack itself. */
void ruby_frames_open(struct ruby_frames *frames, const struct ruby_target *target,
                      struct stack_window *memory, const struct ruby_context *context,
                      const void *stack);

/* The method entry that a frame's `method` word stands for: 0 for none. */
bool ruby_frame_find_entry(struct stack_window *memory, ruby_value word, ruby_value *entry);

/* `index` counts from the top. False for the VM's own frames, and for one that is half pushed. */
bool ruby_frames_get(const struct ruby_frames *frames, size_t index, struct ruby_frame *frame);

enum { RUBY_MAX_BLOCK_NESTING = 256, RUBY_OUTER_TAG_MASK = 3 };

/* The words of the VM's stack that decide what ruby_frames_get() gives. */
struct ruby_frame_key {
    uintptr_t pc;
    ruby_value iseq;
    uintptr_t flags; /* of its environment; 0 when there is no key */
    /* The frame's `method`. With RUBY_KEY_LEAVES_STACK, it is the address of the first environment
     * on the way there that is on the heap, where the rest of the way never changes. */
    uintptr_t link;
};

#define RUBY_KEY_LEAVES_STACK (UINT64_C(1) << 63)

/* Reads nothing but the stack that is at hand. */
static inline struct ruby_frame_key ruby_frames_key(const struct ruby_frames *frames, size_t index)
{
    const struct stack_window *stack = &frames->stack;
    struct ruby_control_frame control;
    uintptr_t address = frames->top + index * frames->frame_bytes;
    if (!window_holds(stack, address, sizeof control))
        return (struct ruby_frame_key){ 0 };
    memcpy(&control, (const void *)(address + stack->offset), sizeof control);
    struct ruby_frame_key key = { control.iseq ? control.pc : 0, control.iseq, 0,
                                  control.environment };
    for (int nesting = 0; nesting < RUBY_MAX_BLOCK_NESTING; nesting++) {
        struct ruby_environment environment;
        address = key.link - offsetof(struct ruby_environment, flags);
        if (!window_holds(stack, address, sizeof environment)) {
            key.flags |= RUBY_KEY_LEAVES_STACK;
            return key;
        }
        memcpy(&environment, (const void *)(address + stack->offset), sizeof environment);
        if (!ruby_is_pointer(key.link) || !(environment.flags & 1))
            break;
        key.flags = key.flags ? key.flags : (uint32_t)environment.flags;
        if (environment.flags & (RUBY_FRAME_IS_OUTERMOST | RUBY_FRAME_IS_DEFINED_METHOD)) {
            key.link = environment.method;
            return key;
        }
        key.link = environment.outer & ~(uintptr_t)RUBY_OUTER_TAG_MASK;
    }
    return (struct ruby_frame_key){ 0 };
}

__attribute__((always_inline)) static inline void
ruby_frames_prefetch(const struct ruby_frames *frames, size_t index)
{
    uintptr_t address = frames->top + index * frames->frame_bytes +
                        offsetof(struct ruby_control_frame, environment);
    if (window_holds(&frames->stack, address, sizeof address))
        __builtin_prefetch((const char *)window_word(&frames->stack, address) - sizeof address);
}

/* Enough of a target to find a context and its frames. */
static inline struct ruby_target ruby_target_of_plan(const struct ruby_plan *plan)
{
    return (struct ruby_target){ .layout.frame_bytes = plan->frame_bytes,
                                 .context_slot = plan->context_slot,
                                 .storage_module_id = plan->storage_module_id };
}

/* Writes a struct ruby_copy and its frames, and returns their size; 0 for a thread that has no
 * context. */
size_t ruby_copy_make(const struct ruby_plan *plan, struct stack_window *memory,
                      uintptr_t thread_pointer, struct ruby_copy *copy);

#endif
