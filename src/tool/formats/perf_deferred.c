#include "tool/formats/perf_deferred.h"

#include "tool/formats/import.h"

void perf_deferred_add_hit(struct perf_deferred *deferred, struct deferred_hit hit)
{
    VECTOR_PUSH(&deferred->hits, hit);
}

void perf_deferred_add_stack(struct perf_deferred *deferred, uint64_t cookie, stack_id stack)
{
    *word_map_at(&deferred->stacks, cookie) = stack;
}

static bool push_stack(struct profile *profile, stack_id *stack, stack_id inner,
                       struct error *error)
{
    size_t depth = profile->stacks.items[inner].depth;
    frame_id *frames = memory_allocate(depth + 1, sizeof *frames);
    for (size_t i = depth; i-- > 0; inner = profile->stacks.items[inner].parent)
        frames[i] = profile->stacks.items[inner].frame;
    bool is_pushed = import_push_all(profile, stack, frames, depth, error);
    free(frames);
    return is_pushed;
}

bool perf_deferred_count(const struct perf_deferred *deferred, struct perf_counters *counters,
                         struct error *error)
{
    struct profile *profile = counters->profile;
    VECTOR_EACH(&deferred->hits, each) {
        const uint64_t *user = word_map_find(&deferred->stacks, each->cookie);
        struct sample sample = each->sample;
        sample.stack = user ? (stack_id)*user : 0;
        bool lacks_user = !sample.stack;
        if (lacks_user)
            sample.stack = builder_stack(
                profile, 0, builder_pseudo_frame(profile, FRAME_NAME_TRUNCATED, CATEGORY_NATIVE));
        if (((lacks_user || each->is_in_kernel) &&
             !push_stack(profile, &sample.stack, each->sample.stack, error)) ||
            !perf_counters_add(counters, sample, each->hit, error))
            return false;
    }
    return true;
}

void perf_deferred_free(struct perf_deferred *deferred)
{
    VECTOR_FREE(&deferred->hits);
    word_map_free(&deferred->stacks);
}
