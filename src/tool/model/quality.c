#include "tool/model/quality.h"

#include <string.h>

#include "tool/model/facts.h"
#include "tool/util/units.h"

/* The heaviest function of the heaviest module. */
static struct flaw blame(const struct profile *profile, const int64_t *by_function, int64_t whole)
{
    int64_t *by_module = memory_allocate(profile->modules.count, sizeof *by_module);
    int64_t sum = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        by_module[profile->functions.items[i].module] += by_function[i];
        sum += by_function[i];
    }
    module_id worst = 0;
    for (size_t i = 0; i < profile->modules.count; i++)
        worst = by_module[i] > by_module[worst] ? i : worst;
    free(by_module);
    struct flaw flaw = { .percent = units_percent(sum, whole) };
    int64_t most = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        if (profile->functions.items[i].module == worst && by_function[i] > most) {
            most = by_function[i];
            flaw.culprit = i;
        }
    }
    return flaw;
}

static bool is_truncation(const struct profile *profile, stack_id stack)
{
    const char *name = profile_string(profile, profile_leaf_function(profile, stack)->name);
    return strcmp(name, FRAME_NAME_TRUNCATED) == 0;
}

/* For each stack that begins with [truncated], its outermost real frame; else 0. */
static stack_id *find_cuts(const struct profile *profile)
{
    stack_id *cuts = memory_allocate(profile->stacks.count, sizeof *cuts);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        if (stack->depth == 1 ? is_truncation(profile, i) : cuts[stack->parent])
            cuts[i] = stack->depth <= 2 ? i : cuts[stack->parent];
    }
    return cuts;
}

static void measure_flaws(const struct profile *profile, struct quality *quality)
{
    int64_t *incomplete = memory_allocate(profile->functions.count, sizeof *incomplete);
    int64_t *unnamed = memory_allocate(profile->functions.count, sizeof *unnamed);
    stack_id *cuts = find_cuts(profile);
    int64_t whole = 0;
    int64_t kernel = 0;
    for (size_t i = 0; i < profile->samples.count && profile->metrics.count > 0; i++) {
        stack_id stack = profile->samples.items[i].stack;
        int64_t value = llabs(profile_sample_values(profile, i)[profile->default_metric]);
        if (cuts[stack])
            incomplete[profile_leaf(profile, cuts[stack])->function] += value;
        if (profile_leaf_function(profile, stack)->flags & FUNCTION_UNNAMED)
            unnamed[profile_leaf(profile, stack)->function] += value;
        kernel += profile->stacks.items[stack].category == CATEGORY_KERNEL ? value : 0;
        whole += value;
    }
    quality->kernel_percent = units_percent(kernel, whole);
    quality->incomplete = blame(profile, incomplete, whole);
    quality->unnamed = blame(profile, unnamed, whole);
    free(cuts);
    free(unnamed);
    free(incomplete);
}

static int64_t total_of(const struct profile *profile, const char *name)
{
    int metric = profile_find_metric(profile, name);
    return metric < 0 ? -1 : profile_total(profile, metric);
}

struct quality quality_measure(const struct profile *profile)
{
    struct quality quality = {
        .samples = total_of(profile, "samples"),
        .lost_samples = facts_number(profile, FACT_LOST_SAMPLES, -1),
        .asked_hz = facts_number(profile, FACT_ASKED_RATE, -1),
        .rate_hz = -1,
    };
    int64_t cpu_ns = total_of(profile, "cpu");
    /* Samples of waiting threads stand for no CPU time. */
    if (cpu_ns > 0 && quality.samples > 0 && profile_find_metric(profile, "wall") < 0)
        quality.rate_hz = (double)quality.samples * NS_PER_SECOND / (double)cpu_ns;
    measure_flaws(profile, &quality);
    return quality;
}
