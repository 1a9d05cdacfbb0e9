#include "tool/analysis/holders.h"

#include <string.h>

#include "tool/analysis/labels.h"
#include "tool/analysis/own.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"

frame_id *holders_frames(const struct profile *profile)
{
    bool *is_own = own_functions(profile);
    /* --own has hidden what is not, and may have been told better. */
    for (size_t i = 0; facts_find(profile, FACT_OWN_ONLY) && i < profile->functions.count; i++)
        is_own[i] = profile->functions.items[i].kind != FUNCTION_PSEUDO;
    frame_id *frames = own_callees(profile, is_own);
    frame_id *own = memory_allocate(profile->stacks.count, sizeof *own);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        own[i] = is_own[profile->frames.items[stack->frame].function] ? stack->frame
                                                                      : own[stack->parent];
        /* What the holder itself waited for does not say which code it is. */
        if (stack->parent && profile_leaf(profile, i)->category == CATEGORY_WAITING)
            frames[i] = frames[stack->parent];
        frames[i] = own[i] ? own[i] : frames[i] ? frames[i] : stack->frame;
    }
    free(own);
    free(is_own);
    return frames;
}

bool holders_is_contention(const struct profile *profile, const struct sample *sample)
{
    return sample->holder_thread ||
           strcmp(profile_string(profile, profile_label(profile, sample->labels, LABEL_STATE)),
                  STATE_LOCK) == 0;
}

int64_t holders_total(const struct profile *profile)
{
    int64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (holders_is_contention(profile, &profile->samples.items[i]))
            total += profile_sample_values(profile, i)[profile->default_metric];
    }
    return total;
}

void holders_add_labels(struct profile *profile)
{
    frame_id *frames = NULL;
    VECTOR_EACH(&profile->samples, sample) {
        if (!sample->holder || profile_label(profile, sample->labels, LABEL_HOLDER))
            continue;
        frames = frames ? frames : holders_frames(profile);
        function_id function = profile->frames.items[frames[sample->holder]].function;
        sample->labels =
            builder_labels(profile, sample->labels, builder_string(profile, LABEL_HOLDER),
                           profile->functions.items[function].name);
    }
    if (frames)
        builder_drop_indexes(profile);
    free(frames);
}

bool holders_require(const struct profile *profile, struct error *error)
{
    return facts_find(profile, FACT_HOLDERS) ||
           error_set(error,
                     "this profile does not say who held its locks%s; record it with chiri record "
                     "-m wall",
                     labels_exist(profile, LABEL_STATE) ? ", since an older chiri made it" : "");
}
