#include "tool/formats/import.h"

#include <string.h>

#include "tool/formats/limits.h"
#include "tool/formats/text.h"
#include "tool/util/units.h"

bool import_push(struct profile *profile, stack_id *stack, frame_id frame, struct error *error)
{
    if (profile->stacks.items[*stack].depth >= LIMIT_STACK_DEPTH)
        return error_set(error, "a stack is deeper than the limit of %s frames",
                         units_count(LIMIT_STACK_DEPTH).text);
    if (profile->stacks.count >= LIMIT_STACK_NODES)
        return error_set(error, "the call tree has more than the limit of %s nodes",
                         units_count(LIMIT_STACK_NODES).text);
    *stack = builder_stack(profile, *stack, frame);
    return true;
}

uint32_t import_sample(struct profile *profile, struct sample sample)
{
    if (!sample.stack)
        sample.stack = builder_stack(
            profile, 0, builder_pseudo_frame(profile, FRAME_NAME_NO_STACK, CATEGORY_NATIVE));
    return builder_sample(profile, sample);
}

static const struct {
    const char *name;
    enum category category;
} pseudo_frames[] = {
    { FRAME_NAME_KERNEL, CATEGORY_KERNEL },
    { FRAME_NAME_GC, CATEGORY_GC_OTHER },
    { FRAME_NAME_OMITTED, CATEGORY_NATIVE },
    { FRAME_NAME_TRUNCATED, CATEGORY_NATIVE },
    { FRAME_NAME_NO_STACK, CATEGORY_NATIVE },
    { FRAME_NAME_UNKNOWN, CATEGORY_NATIVE },
    /* StackProf's. */
    { "(garbage collection)", CATEGORY_GC_OTHER },
    { "(marking)", CATEGORY_GC_MARKING },
    { "(sweeping)", CATEGORY_GC_SWEEPING },
    /* V8's. */
    { "(garbage collector)", CATEGORY_GC_OTHER },
    { "(program)", CATEGORY_VM },
    { "(idle)", CATEGORY_WAITING },
};

static bool classify_pseudo(const char *name, struct function *function, struct frame *frame)
{
    for (size_t i = 0; (*name == '[' || *name == '(') && i < COUNT_OF(pseudo_frames); i++) {
        if (strcmp(name, pseudo_frames[i].name) == 0) {
            function->kind = FUNCTION_PSEUDO;
            frame->category = pseudo_frames[i].category;
            return true;
        }
    }
    return false;
}

frame_id import_frame(struct profile *profile, struct function function, struct frame frame)
{
    if (!function.name)
        function.name = builder_string(profile, FRAME_NAME_UNKNOWN);
    const char *module = profile_string(profile, profile->modules.items[function.module].name);
    if (!classify_pseudo(profile_string(profile, function.name), &function, &frame) &&
        !function.kind && !frame.category) {
        if (text_ends_with(profile_string(profile, function.file), ".rb")) {
            function.kind = FUNCTION_RUBY;
            frame.category = CATEGORY_RUBY;
        } else if (strncmp(module, "[kernel", strlen("[kernel")) == 0) {
            function.kind = FUNCTION_KERNEL;
            frame.category = CATEGORY_KERNEL;
        } else if (text_ends_with(module, ".so") || strstr(module, ".so.")) {
            frame.category = CATEGORY_LIBRARY;
        }
    }
    frame.function = builder_function(profile, function);
    return builder_frame(profile, frame);
}
