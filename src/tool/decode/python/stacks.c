/* Names the frames of a woven stack. Their order is the weave's, and is never changed here. */
#include "tool/decode/python/image.h"
#include "tool/model/builder.h"
#include "tool/model/language.h"
#include "tool/util/text.h"

#define UNREADABLE_NAME "[unreadable Python frame]"

/* The first row with a matching pattern counts. Only the ways into the collector are listed, since
 * all beneath them takes their category. */
static const struct vm_function {
    enum category category;
    uint8_t flags;
    const char *patterns;
} vm_functions[] = {
    { CATEGORY_INTERPRETED, 0, "_PyEval_EvalFrameDefault _TAIL_CALL_*" },
    { CATEGORY_GC_OTHER, 0, "gc_collect* _PyGC_Collect* PyGC_Collect" },
    { CATEGORY_ALLOCATION, FUNCTION_ALLOCATOR,
      "PyMem_*[MCR]*alloc _PyMem_*[MCR]*alloc PyObject_[MCR]*alloc _PyObject_[MCR]*alloc "
      "pymalloc_*alloc allocate_from_new_pool" },
    { CATEGORY_ALLOCATION, 0,
      "PyType_GenericAlloc _PyType_AllocNoTrack _PyObject_GC_New* gc_alloc" },
    { CATEGORY_VM, 0,
      "Py[A-Z_]* _Py[A-Z_]* pymain_* pyrun_* run_mod run_eval_code_obj *_vectorcall* slot_* "
      "cfunction_* call_function do_call_core type_call gen_send* gen_iternext builtin_*" },
};

static stack_id parent_of(const struct profile *profile, stack_id stack)
{
    return profile->stacks.items[stack].parent;
}

static bool is_in_gc(const struct profile *profile, stack_id stack)
{
    return profile->stacks.items[stack].category == CATEGORY_GC_OTHER;
}

static stack_id with_gc(struct profile *profile, stack_id stack)
{
    return builder_stack(profile, stack,
                         builder_pseudo_frame(profile, FRAME_NAME_GC, CATEGORY_GC_OTHER));
}

/* The VM said that the thread was collecting. Where functions have names, those have told that
 * already. Otherwise the collector begins, at the earliest, with the first that has none. */
static stack_id as_collecting(struct profile *profile, stack_id stack)
{
    const unsigned unnamed_in_vm = FUNCTION_UNNAMED | FUNCTION_PLUMBING;
    if (is_in_gc(profile, stack))
        return stack;
    stack_id start = 0;
    for (stack_id at = stack;
         at && profile_leaf_function(profile, at)->kind != FUNCTION_INTERPRETED;
         at = parent_of(profile, at)) {
        if ((profile_leaf_function(profile, at)->flags & unnamed_in_vm) == unnamed_in_vm)
            start = at;
    }
    if (!start)
        return stack;
    VECTOR(frame_id) frames = { 0 };
    for (; stack != parent_of(profile, start); stack = parent_of(profile, stack))
        VECTOR_PUSH(&frames, profile->stacks.items[stack].frame);
    stack = with_gc(profile, stack);
    for (size_t i = frames.count; i-- > 0;)
        stack = builder_stack(profile, stack, frames.items[i]);
    VECTOR_FREE(&frames);
    return stack;
}

static stack_id as_compiled(struct profile *profile, stack_id stack)
{
    struct frame frame = *profile_leaf(profile, stack);
    if (frame.category != CATEGORY_INTERPRETED)
        return stack;
    frame.category = CATEGORY_JIT_CODE;
    return builder_stack(profile, parent_of(profile, stack), builder_frame(profile, frame));
}

stack_id python_stack_with_word(struct python_image *python, stack_id stack, frame_word word)
{
    struct profile *profile = python->profile;
    if (word == PYTHON_WORD_GC)
        return as_collecting(profile, stack);
    if (word == PYTHON_WORD_COMPILED)
        return as_compiled(profile, stack);
    const uint64_t *code = word_map_find(&python->codes, python_word_number(word));
    struct frame frame = { .category = CATEGORY_INTERPRETED };
    if (code) {
        frame = profile->frames.items[*code];
        frame.line = python_word_line(word);
    } else {
        frame.function = builder_function(
            profile, (struct function){ .name = builder_string(profile, UNREADABLE_NAME),
                                        .kind = FUNCTION_INTERPRETED,
                                        .flags = FUNCTION_UNNAMED |
                                                 LANGUAGE_PYTHON << FUNCTION_LANGUAGE_SHIFT });
    }
    return builder_stack(profile, stack, builder_frame(profile, frame));
}

static const struct vm_function *vm_function_of(const char *name)
{
    /* Without the compiler's .cold, .part.0 and the like. */
    char base[128];
    *(char *)mempcpy(base, name, LESSER(strcspn(name, ". "), sizeof base - 1)) = '\0';
    for (size_t i = 0; i < COUNT_OF(vm_functions); i++) {
        if (text_matches_any(vm_functions[i].patterns, base))
            return &vm_functions[i];
    }
    return NULL;
}

/* The symbolizer's frame with the VM's category. */
static frame_id classify(struct python_image *python, frame_id id, enum python_module_kind kind)
{
    struct profile *profile = python->profile;
    const uint64_t *known = word_map_find(&python->vm_frames, id);
    if (known)
        return (frame_id)*known;
    struct frame frame = profile->frames.items[id];
    struct function *function = &profile->functions.items[frame.function];
    const struct vm_function *row = vm_function_of(profile_string(profile, function->name));
    function->flags |= row ? row->flags : 0;
    if (kind == PYTHON_MODULE_ALL_VM || (kind == PYTHON_MODULE_LINKED_IN && row)) {
        function->flags |= FUNCTION_PLUMBING;
        frame.category = row ? row->category : CATEGORY_VM;
    }
    frame_id result = builder_frame(profile, frame);
    *word_map_at(&python->vm_frames, id) = result;
    return result;
}

stack_id python_stack_with_vm_code(struct python_image *python, stack_id stack, frame_word word)
{
    struct profile *profile = python->profile;
    uint32_t module = frame_native_module(word);
    enum python_module_kind kind = *word_map_find(&python->vm_modules, module);
    struct frame_list frames =
        symbolizer_resolve(image_module(python->image, module)->binary, frame_native_address(word));
    bool is_below_python = profile_leaf_function(profile, stack)->kind == FUNCTION_INTERPRETED;
    for (size_t i = 0; i < frames.count; i++) {
        frame_id frame = classify(python, frames.items[i], kind);
        enum category category = profile->frames.items[frame].category;
        /* An interpreter that is built with tail calls has a function for each instruction. */
        if (i == 0 && is_below_python && category == CATEGORY_INTERPRETED)
            break;
        if (category == CATEGORY_GC_OTHER && !is_in_gc(profile, stack))
            stack = with_gc(profile, stack);
        stack = builder_stack(profile, stack, frame);
    }
    return stack;
}
