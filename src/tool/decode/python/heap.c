#include "tool/decode/python/heap.h"

#include "common/python/records.h"
#include "common/spool/heap.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/model/language.h"
#include "tool/util/text.h"

/* An installed extension or library allocates for the Python line that uses it. One that the user
 * has built keeps its own memory. */
static void flag_installed_code(struct profile *profile)
{
    bool *is_installed = memory_allocate(profile->modules.count, sizeof *is_installed);
    for (module_id id = 1; id < profile->modules.count; id++)
        is_installed[id] =
            text_matches_any("*/lib/* */lib64/* */site-packages/*",
                             profile_string(profile, profile->modules.items[id].path));
    bool *has_python = memory_allocate(profile->stacks.count, sizeof *has_python);
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        struct function *function = &profile->functions.items[profile_leaf(profile, id)->function];
        has_python[id] = has_python[profile->stacks.items[id].parent] ||
                         language_of_function(function) == &languages[LANGUAGE_PYTHON];
        if (has_python[id] && function->kind == FUNCTION_NATIVE && is_installed[function->module])
            function->flags |= FUNCTION_ALLOCATOR;
    }
    free(has_python);
    free(is_installed);
}

static bool has_small_blocks(const struct profile *profile)
{
    for (labels_id id = 1; id < profile->labels.count; id++) {
        if (strcmp(profile_string(profile, profile_label(profile, id, HEAP_LABEL_ALLOCATOR)),
                   PYTHON_SMALL_ALLOCATOR) == 0)
            return true;
    }
    return false;
}

static void mark_heap_as_estimated(struct finalize *finalize)
{
    const struct mode *mode = mode_of_meter(METER_HEAP);
    for (size_t i = 0; i < MODE_MAX_METRICS && mode->metrics[i].name; i++)
        finalize->profile->metrics.items[finalize->metrics[METER_HEAP][i]].flags ^=
            mode->metrics[i].flags ^ mode->metrics[i].exact_flags;
    facts_set_text(finalize->profile, FACT_SAMPLED_BLOCKS, "up to 512 bytes");
    builder_note(finalize->profile, NOTE_HINT,
                 "Python's blocks of up to 512 bytes are sampled, and all others are exact; with "
                 "PYTHONMALLOC=malloc, --exact counts every object, and takes longer");
}

void python_heap_finish(struct finalize *finalize)
{
    flag_installed_code(finalize->profile);
    if (finalize->recording->settings.is_exact && has_small_blocks(finalize->profile))
        mark_heap_as_estimated(finalize);
}
