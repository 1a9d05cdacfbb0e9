#include "tool/analysis/inlining.h"

uint8_t *inlining_of_functions(const struct profile *profile)
{
    uint8_t *inlining = memory_allocate(profile->functions.count, sizeof *inlining);
    bool is_any_inlined = false;
    VECTOR_EACH(&profile->frames, frame)
        is_any_inlined |= frame->is_inlined;
    if (!is_any_inlined)
        return inlining;
    bool *is_measured = memory_allocate(profile->stacks.count, sizeof *is_measured);
    for (size_t i = 0; i < profile->samples.count; i++)
        is_measured[profile->samples.items[i].stack] |=
            profile_sample_values(profile, i)[profile->default_metric] != 0;
    for (size_t i = profile->stacks.count; i-- > 1;) {
        if (!is_measured[i])
            continue;
        const struct frame *frame = profile_leaf(profile, i);
        is_measured[profile->stacks.items[i].parent] = true;
        inlining[frame->function] |= inlining_of_frame(frame);
    }
    free(is_measured);
    return inlining;
}
