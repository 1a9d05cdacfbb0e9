#include "tool/disasm/weights.h"

#include <math.h>

double *weights_of_stacks(const struct profile *profile)
{
    double *weights = memory_allocate(profile->stacks.count, sizeof *weights);
    for (size_t metric = 0; metric < profile->metrics.count; metric++) {
        double sum = 0;
        for (size_t i = 0; i < profile->samples.count; i++)
            sum += fabs((double)profile_sample_values(profile, i)[metric]);
        for (size_t i = 0; sum > 0 && i < profile->samples.count; i++)
            weights[profile->samples.items[i].stack] +=
                fabs((double)profile_sample_values(profile, i)[metric]) / sum /
                profile->metrics.count;
    }
    return weights;
}

struct weight *weights_of_frames(const struct profile *profile)
{
    struct weight *frames = memory_allocate(profile->frames.count, sizeof *frames);
    double *own = weights_of_stacks(profile);
    double *beneath = memory_allocate(profile->stacks.count, sizeof *beneath);
    for (size_t id = profile->stacks.count; id-- > 1;) {
        const struct stack *stack = &profile->stacks.items[id];
        const struct frame *frame = &profile->frames.items[stack->frame];
        if (frame->is_inlined ||
            profile->functions.items[frame->function].kind == FUNCTION_PSEUDO) {
            own[stack->parent] += own[id];
            beneath[stack->parent] += beneath[id];
            continue;
        }
        frames[stack->frame].self += own[id];
        frames[stack->frame].total += own[id] + beneath[id];
        beneath[stack->parent] += own[id] + beneath[id];
    }
    free(beneath);
    free(own);
    return frames;
}
