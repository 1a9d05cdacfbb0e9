/* Names the frames of a woven stack. Their order is the weave's, and is never changed here. */
#include "tool/decode/stacks.h"
#include "tool/decode/ruby/image.h"
#include "tool/decode/ruby/vm_functions.h"
#include "tool/model/builder.h"

#define UNREADABLE_NAME "[unreadable Ruby frame]"

static stack_id parent_of(const struct profile *profile, stack_id stack)
{
    return profile->stacks.items[stack].parent;
}

static frame_id frame_of(const struct profile *profile, stack_id stack)
{
    return profile->stacks.items[stack].frame;
}

static frame_id method_frame(struct ruby_image *ruby, frame_word word)
{
    struct profile *profile = ruby->profile;
    if (word == frame_pseudo(PSEUDO_OMITTED))
        return stacks_pseudo_frame(profile, PSEUDO_OMITTED);
    bool is_method = frame_kind_of(word) == FRAME_RUBY && ruby_word_role(word) == RUBY_ROLE_METHOD;
    const uint64_t *method =
        is_method ? word_map_find(&ruby->methods, ruby_word_number(word)) : NULL;
    if (!method) {
        struct function unknown = { .name = builder_string(profile, UNREADABLE_NAME),
                                    .kind = FUNCTION_INTERPRETED,
                                    .flags = FUNCTION_UNNAMED };
        return builder_frame(profile, (struct frame){ builder_function(profile, unknown),
                                                      .category = CATEGORY_INTERPRETED });
    }
    struct frame frame = profile->frames.items[*method];
    frame.line = frame.file ? ruby_word_detail(word) : 0;
    return builder_frame(profile, frame);
}

static bool ends_in_ruby_code(const struct profile *profile, stack_id stack)
{
    return profile_leaf_function(profile, stack)->kind == FUNCTION_INTERPRETED &&
           profile_leaf(profile, stack)->category == CATEGORY_INTERPRETED;
}

static bool ends_in_gc(const struct profile *profile, stack_id stack)
{
    return profile_leaf_function(profile, stack)->kind == FUNCTION_PSEUDO &&
           category_is_gc(profile_leaf(profile, stack)->category);
}

/* Compiled code is no frame of its own: the method's frame gets its address. */
static stack_id as_compiled(struct profile *profile, stack_id stack, uint64_t address)
{
    if (!ends_in_ruby_code(profile, stack))
        return stack;
    struct frame frame = *profile_leaf(profile, stack);
    frame.address = address;
    frame.category = CATEGORY_JIT_CODE;
    return builder_stack(profile, parent_of(profile, stack), builder_frame(profile, frame));
}

static stack_id with_gc(struct profile *profile, stack_id stack, uint32_t phase)
{
    enum category category = phase == RUBY_GC_MARKING    ? CATEGORY_GC_MARKING
                             : phase == RUBY_GC_SWEEPING ? CATEGORY_GC_SWEEPING
                                                         : CATEGORY_GC_OTHER;
    return builder_stack(profile, stack, builder_pseudo_frame(profile, FRAME_NAME_GC, category));
}

/* The stack that ends with the collector's first frame, if that can be told; else 0. It is the
 * [gc] that a function's name gave, or the first function without a name that might be it. */
static stack_id find_start_of_gc(const struct profile *profile, stack_id stack)
{
    stack_id start = 0;
    for (; stack && profile_leaf_function(profile, stack)->kind != FUNCTION_INTERPRETED;
         stack = parent_of(profile, stack)) {
        const struct function *caller = profile_leaf_function(profile, parent_of(profile, stack));
        bool is_c_method = caller->kind == FUNCTION_INTERPRETED && !caller->file;
        const unsigned unnamed_in_vm = FUNCTION_UNNAMED | FUNCTION_PLUMBING;
        if (ends_in_gc(profile, stack))
            return stack;
        if (!is_c_method &&
            (profile_leaf_function(profile, stack)->flags & unnamed_in_vm) == unnamed_in_vm)
            start = stack;
    }
    return start;
}

/* The VM said that the thread was collecting, which gives the phase and needs no symbols. */
static stack_id as_collecting(struct profile *profile, stack_id stack, uint32_t phase)
{
    stack_id start = find_start_of_gc(profile, stack);
    VECTOR(frame_id) frames = { 0 };
    for (; start && stack != parent_of(profile, start); stack = parent_of(profile, stack)) {
        if (!ends_in_gc(profile, stack))
            VECTOR_PUSH(&frames, frame_of(profile, stack));
    }
    stack = with_gc(profile, stack, phase);
    for (size_t i = frames.count; i-- > 0;)
        stack = builder_stack(profile, stack, frames.items[i]);
    VECTOR_FREE(&frames);
    return stack;
}

static bool ends_in_code_that_runs_ruby(const struct profile *profile, stack_id stack)
{
    return profile_leaf(profile, stack)->category == CATEGORY_INTERPRETED ||
           profile_leaf_function(profile, stack)->kind == FUNCTION_GENERATED;
}

/* The public API does not say how its frames lie among the native ones. They all go after the
 * innermost frame of the interpreter, or for want of its name before the VM's first. */
static stack_id find_place_for_answer(const struct profile *profile, stack_id stack)
{
    stack_id place = stack;
    for (; stack; stack = parent_of(profile, stack)) {
        if (ends_in_code_that_runs_ruby(profile, stack))
            return stack;
        if (profile_leaf_function(profile, stack)->flags & FUNCTION_PLUMBING)
            place = parent_of(profile, stack);
    }
    return place;
}

static stack_id with_answer(struct ruby_image *ruby, stack_id stack, struct cursor answer)
{
    struct profile *profile = ruby->profile;
    VECTOR(frame_id) frames = { 0 };
    stack_id place = find_place_for_answer(profile, stack);
    for (; stack != place; stack = parent_of(profile, stack))
        VECTOR_PUSH(&frames, frame_of(profile, stack));
    size_t native_count = frames.count;
    while (cursor_left(&answer) >= sizeof(frame_word))
        VECTOR_PUSH(&frames, method_frame(ruby, cursor_u64(&answer)));

    bool is_compiled = frames.count > native_count &&
                       profile_leaf_function(profile, place)->kind == FUNCTION_GENERATED;
    if (is_compiled)
        stack = parent_of(profile, place);
    for (size_t i = frames.count; i-- > 0;) {
        stack = builder_stack(profile, stack, frames.items[i]);
        if (is_compiled && i == native_count)
            stack = as_compiled(profile, stack, 0);
    }
    VECTOR_FREE(&frames);
    return stack;
}

stack_id ruby_stack_with_word(struct ruby_image *ruby, stack_id stack, frame_word word)
{
    const uint64_t *answer;
    switch (ruby_word_role(word)) {
    case RUBY_ROLE_COMPILED:
        return as_compiled(ruby->profile, stack, word & RUBY_ADDRESS_MASK);
    case RUBY_ROLE_GC:
        return as_collecting(ruby->profile, stack, ruby_word_detail(word));
    case RUBY_ROLE_DEFERRED:
        answer = word_map_find(&ruby->tickets, ruby_word_number(word));
        return answer ? with_answer(ruby, stack, ruby->answers.items[*answer - 1]) : stack;
    default:
        return builder_stack(ruby->profile, stack, method_frame(ruby, word));
    }
}

/* The symbolizer's frame with the VM's category. */
static frame_id classify(struct ruby_image *ruby, frame_id id)
{
    struct profile *profile = ruby->profile;
    const uint64_t *known = word_map_find(&ruby->vm_frames, id);
    if (known)
        return (frame_id)*known;
    struct frame frame = profile->frames.items[id];
    struct function *function = &profile->functions.items[frame.function];
    struct vm_function vm = vm_function_named(profile_string(profile, function->name));
    if (vm.is_known || ruby->is_module_all_vm) {
        function->flags |= FUNCTION_PLUMBING | (vm.is_allocator ? FUNCTION_ALLOCATOR : 0);
        frame.category = vm.category;
    }
    frame_id result = builder_frame(profile, frame);
    *word_map_at(&ruby->vm_frames, id) = result;
    return result;
}

stack_id ruby_stack_with_vm_code(struct ruby_image *ruby, stack_id stack, uint64_t address)
{
    struct profile *profile = ruby->profile;
    struct frame_list frames =
        symbolizer_resolve(image_module(ruby->image, ruby->vm_module)->binary, address);
    for (size_t i = 0; i < frames.count; i++) {
        frame_id frame = classify(ruby, frames.items[i]);
        if (category_is_gc(profile->frames.items[frame].category) &&
            !category_is_gc(profile->stacks.items[stack].category))
            stack = with_gc(profile, stack, RUBY_GC_OTHER);
        stack = builder_stack(profile, stack, frame);
    }
    return stack;
}
