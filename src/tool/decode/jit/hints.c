#include "tool/decode/jit/hints.h"

#include <fnmatch.h>
#include <math.h>

#include "tool/model/builder.h"

/* A runtime that only launches the real work is not worth a hint. */
#define NOTABLE_SHARE 0.1

static const struct runtime {
    const char *modules[3];
    const char *hint;
} runtimes[] = {
    { { "node", "nodejs", "libnode.so*" },
      "Node did not name its generated code; run it with --perf-basic-prof, or with --perf-prof "
      "for source lines too, and add --interpreted-frames-native-stack for functions that are not "
      "compiled yet" },
    { { "libjvm.so" },
      "the JVM did not name its generated code; run it with -XX:+UnlockDiagnosticVMOptions "
      "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer (Java 17 or later)" },
};

/* A bit for each runtime. */
static unsigned runtimes_of_module(const char *name)
{
    unsigned bits = 0;
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        for (size_t m = 0; m < COUNT_OF(runtimes[i].modules) && runtimes[i].modules[m]; m++)
            bits |= (unsigned)(fnmatch(runtimes[i].modules[m], name, 0) == 0) << i;
    }
    return bits;
}

/* NULL when the profile has no runtime. */
static uint8_t *find_runtimes_on_stacks(const struct profile *profile)
{
    uint8_t *of_modules = memory_allocate(profile->modules.count, sizeof *of_modules);
    unsigned any = 0;
    for (size_t id = 1; id < profile->modules.count; id++) {
        of_modules[id] =
            runtimes_of_module(profile_string(profile, profile->modules.items[id].name));
        any |= of_modules[id];
    }
    uint8_t *of_stacks = any ? memory_allocate(profile->stacks.count, sizeof *of_stacks) : NULL;
    for (stack_id id = 1; of_stacks && id < profile->stacks.count; id++)
        of_stacks[id] = of_stacks[profile->stacks.items[id].parent] |
                        of_modules[profile_leaf_function(profile, id)->module];
    free(of_modules);
    return of_stacks;
}

struct process_share {
    double value;
    unsigned runtimes; /* on any of its stacks: those that stop in generated code show none */
};

void jit_hints_add(struct profile *profile, const bool *has_names)
{
    uint8_t *of_stacks = profile->metrics.count ? find_runtimes_on_stacks(profile) : NULL;
    if (!of_stacks)
        return;
    struct process_share *shares = memory_allocate(profile->processes.count, sizeof *shares);
    double total = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        struct process_share *share = &shares[profile->threads.items[sample->thread].process];
        double value = fabs((double)profile_sample_values(profile, i)[profile->default_metric]);
        share->runtimes |= of_stacks[sample->stack];
        share->value += value;
        total += value;
    }
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        double nameless = 0;
        for (size_t id = 0; id < profile->processes.count; id++)
            nameless += (shares[id].runtimes >> i & 1) && !has_names[id] ? shares[id].value : 0;
        if (nameless > NOTABLE_SHARE * total)
            builder_note(profile, NOTE_HINT, "%s", runtimes[i].hint);
    }
    free(shares);
    free(of_stacks);
}
