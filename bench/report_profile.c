/* Usage: report_profile SAMPLES STACKS OUT. Writes a seeded CPU profile with a timeline. Its stacks
 * are 10 to 40 deep and share their beginnings, and there is one function for every 20 of them. */
#include <stdio.h>

#include "common/base/hash.h"
#include "tool/model/builder.h"
#include "tool/store/store.h"
#include "tool/util/units.h"

enum {
    LEAST_DEPTH = 10,
    MOST_DEPTH = 40,
    MOST_OWN_FRAMES = 6,
    LINES_A_FUNCTION = 4,
    STACKS_A_FUNCTION = 20
};

static uint64_t pick(uint64_t limit)
{
    static uint64_t seed;
    return hash_word(++seed * HASH_GOLDEN_RATIO) % limit;
}

static void add_frames(struct profile *profile, size_t function_count)
{
    module_id module =
        builder_module(profile, (struct module){ builder_string(profile, "server") });
    for (size_t i = 0; i < function_count; i++) {
        struct function function = { .name =
                                         builder_format(profile, "part%zu::function%zu", i / 50, i),
                                     .module = module };
        function.file = builder_format(profile, "src/part%zu.cc", i / 50);
        function_id id = builder_function(profile, function);
        for (uint32_t line = 1; line <= LINES_A_FUNCTION; line++)
            builder_frame(profile,
                          (struct frame){ id, function.file, line, 0x1000 + 64 * i + 8 * line });
    }
}

static void add_stacks(struct profile *profile, size_t count)
{
    while (profile->samples.count < count) {
        size_t known = profile->samples.count;
        stack_id stack = known ? profile->samples.items[pick(known)].stack : 0;
        uint64_t depth = LEAST_DEPTH + pick(MOST_DEPTH - LEAST_DEPTH + 1);
        uint64_t shared = depth - 1 - pick(MOST_OWN_FRAMES);
        while (profile->stacks.items[stack].depth > shared)
            stack = profile->stacks.items[stack].parent;
        while (profile->stacks.items[stack].depth < depth)
            stack = builder_stack(profile, stack, 1 + pick(profile->frames.count - 1));
        builder_sample(profile, (struct sample){ .stack = stack });
    }
}

int main(int argc, char **argv)
{
    size_t samples = argc == 4 ? strtoull(argv[1], NULL, 10) : 0;
    size_t stacks = argc == 4 ? strtoull(argv[2], NULL, 10) : 0;
    if (stacks < STACKS_A_FUNCTION)
        return 2;
    struct profile *profile = builder_create();
    uint32_t cpu = builder_metric(profile, "cpu", UNIT_NANOSECONDS, 0);
    uint32_t count = builder_metric(profile, "samples", UNIT_COUNT, 0);
    add_frames(profile, stacks / STACKS_A_FUNCTION);
    add_stacks(profile, stacks);
    for (size_t i = 0; i < samples; i++) {
        uint32_t sample = i < stacks ? i : pick(1 + pick(stacks));
        builder_add_to_sample(profile, sample, cpu, NS_PER_MS);
        builder_add_to_sample(profile, sample, count, 1);
        VECTOR_PUSH(
            &profile->events,
            (struct event){ (int64_t)(i * NS_PER_MS + pick(NS_PER_MS / 50)), NS_PER_MS, sample });
    }
    struct error error;
    bool is_saved = builder_finish(profile, &error) && store_save(profile, argv[3], &error);
    if (!is_saved)
        fprintf(stderr, "%s\n", error.message);
    profile_free(profile);
    return !is_saved;
}
