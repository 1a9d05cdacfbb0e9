/* The notes of a profile, and advice on each important flaw that no note covers. */
#include <string.h>

#include "tool/model/facts.h"
#include "tool/model/quality.h"
#include "tool/util/units.h"
#include "tool/views/overview.h"

enum {
    FEW_SAMPLES = 100,
    NOTABLE_FLAW_PERCENT = 2,
    NOTABLE_LOSS_PERCENT = 1,
    LOW_RATE_PERCENT = 80,
};

/* A note in the profile names the cause, so it replaces the general advice. */
static bool is_noted(const struct profile *profile, const char *subject)
{
    VECTOR_EACH(&profile->notes, note) {
        if (strstr(profile_string(profile, note->text), subject))
            return true;
    }
    return false;
}

static void advise_on_sampling(const struct terminal *terminal, const struct profile *profile,
                               const struct quality *quality)
{
    if (quality->asked_hz < 0 || quality->samples < 0)
        return;
    const char *source = facts_text(profile, FACT_SOURCE);
    double expected_hz = (double)quality->asked_hz * (1 - quality->kernel_percent / 100);
    bool is_slow = quality->rate_hz >= 0 && quality->rate_hz * 100 < expected_hz * LOW_RATE_PERCENT;
    if (quality->samples < FEW_SAMPLES)
        overview_print_line(terminal, "hint",
                            "so few samples give only a rough picture; profile a "
                            "longer run, or raise the rate with -F");
    else if (is_slow && !is_noted(profile, "CPU timers"))
        overview_print_line(
            terminal, "hint", "the rate is below the %s Hz that were asked for, %s",
            units_count(quality->asked_hz).text,
            source && strcmp(source, "timer") == 0
                ? "since CPU timers fire only on the kernel's tick; --source perf has no such limit"
                : "so each sample stands for more time; chiri doctor shows this machine's limit");
    if ((double)quality->lost_samples * 100 > (double)quality->samples * NOTABLE_LOSS_PERCENT &&
        !is_noted(profile, "lost"))
        overview_print_line(terminal, "hint",
                            "lost samples are missing from the numbers; lower the rate with -F");
}

static const char *module_of(const struct profile *profile, const struct function *function)
{
    string_id name = profile->modules.items[function->module].name;
    return name ? profile_string(profile, name) : "an unknown module";
}

static void advise_on_stacks(const struct terminal *terminal, const struct profile *profile,
                             struct flaw incomplete)
{
    const struct function *last = &profile->functions.items[incomplete.culprit];
    if (incomplete.percent >= NOTABLE_FLAW_PERCENT)
        overview_print_line(terminal, "hint",
                            "incomplete stacks lack their outer callers, and most stop in %s; %s",
                            module_of(profile, last),
                            last->kind == FUNCTION_GENERATED
                                ? "have the JIT keep frame pointers or give unwind data"
                                : "chiri report --peek '[truncated]' shows where. Code needs "
                                  "-fasynchronous-unwind-tables or frame pointers");
}

static void advise_on_names(const struct terminal *terminal, const struct profile *profile,
                            struct flaw unnamed)
{
    const struct function *leaf = &profile->functions.items[unnamed.culprit];
    bool is_generated = leaf->kind == FUNCTION_GENERATED;
    if (unnamed.percent < NOTABLE_FLAW_PERCENT ||
        is_noted(profile, is_generated ? "generated" : module_of(profile, leaf)))
        return;
    if (is_generated)
        overview_print_line(terminal, "hint",
                            "most unnamed leaves are generated code; a JIT can name "
                            "it through a perf map, jitdump or chiri/jit.h");
    else
        overview_print_line(terminal, "hint",
                            "most unnamed leaves are in %s; install its debug symbols or set "
                            "DEBUGINFOD_URLS, and record again",
                            module_of(profile, leaf));
}

static void print_notes(const struct terminal *terminal, const struct profile *profile,
                        enum note_level level)
{
    VECTOR_EACH(&profile->notes, note) {
        if (note->level == level)
            overview_print_line(terminal, level == NOTE_WARNING ? "warning" : "hint", "%s",
                                profile_string(profile, note->text));
    }
}

void overview_print_hints(const struct terminal *terminal, const struct profile *profile)
{
    print_notes(terminal, profile, NOTE_HINT);
    if (facts_find(profile, FACT_FORMAT))
        return;
    struct quality quality = quality_measure(profile);
    advise_on_sampling(terminal, profile, &quality);
    advise_on_stacks(terminal, profile, quality.incomplete);
    advise_on_names(terminal, profile, quality.unnamed);
}

void overview_print_advice(const struct terminal *terminal, const struct profile *profile)
{
    print_notes(terminal, profile, NOTE_WARNING);
    overview_print_hints(terminal, profile);
}
