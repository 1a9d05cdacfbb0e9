/* -m calls: turns ticks into time, less what the hooks themselves took. */
#include "common/spool/calls.h"

#include <math.h>
#include <stdio.h>

#include "tool/decode/reader.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"

#define CALL_COUNT_FLAGS (METRIC_EXACT | METRIC_COUNTS_CALLS)

static const struct mode calls_mode = {
    .name = "calls",
    .meter = METER_CALLS,
    .metrics = { { "time", UNIT_NANOSECONDS },
                 { "calls", UNIT_COUNT, CALL_COUNT_FLAGS, CALL_COUNT_FLAGS } },
};
REGISTRY_ADD(chiri_modes, calls_mode);

struct traced_time {
    double cost_ns;
    double left_ns;
};

struct tracing {
    struct call_clock_record clock; /* of the image being read */
    struct traced_time whole;
    VECTOR(struct traced_time) by_function;
    bool has_calls;
};

static struct tracing *tracing_of(struct finalize *finalize)
{
    if (!finalize->states[READER_CALLS])
        finalize->states[READER_CALLS] = memory_allocate(1, sizeof(struct tracing));
    return finalize->states[READER_CALLS];
}

static void begin_image(struct image *image)
{
    tracing_of(image->finalize)->clock = (struct call_clock_record){ 0 };
}

/* The first thread writes one without a cost, perhaps after another has measured that. */
static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    (void)thread;
    struct call_clock_record clock;
    if (type == RECORD_CALL_CLOCK && cursor_read(&record, &clock, sizeof clock) &&
        (clock.paces_per_event > 0 || tracing_of(image->finalize)->clock.paces_per_event == 0))
        tracing_of(image->finalize)->clock = clock;
}

/* Also for what a damaged spool may hold. */
static int64_t whole_ns(double ns)
{
    return ns > 0 && ns < 0x1p60 ? llround(ns) : 0;
}

static void add_time(struct image *image, const struct measurement *measurement,
                     struct traced_time time)
{
    struct tracing *tracing = tracing_of(image->finalize);
    stack_id stack = image_stack(image, measurement->stack, measurement->time_ns);
    function_id function = profile_leaf(image->finalize->profile, stack)->function;
    VECTOR_EXTEND(&tracing->by_function, (size_t)function + 1);
    struct traced_time *sums[] = { &tracing->whole, &tracing->by_function.items[function] };
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        sums[i]->cost_ns += time.cost_ns;
        sums[i]->left_ns += time.left_ns;
    }
}

static bool read_measurement(struct image *image, struct measurement *measurement)
{
    if (measurement->meter != METER_CALLS)
        return false;
    struct tracing *tracing = tracing_of(image->finalize);
    int64_t *values = measurement->values;
    double ticks = (double)values[CALL_TICKS];
    double cost_ticks = fmin(ticks * tracing->clock.tracing_share,
                             (double)values[CALL_PACES] * tracing->clock.paces_per_event);
    struct traced_time time = { .cost_ns = cost_ticks * tracing->clock.ns_per_tick,
                                .left_ns = (ticks - cost_ticks) * tracing->clock.ns_per_tick };
    values[CALL_TICKS] = whole_ns(time.left_ns);
    add_time(image, measurement, time);
    tracing->has_calls = true;
    return false;
}

/* The cost is known to about a tenth. That matters where it is a tenth of a function's time, and a
 * hundredth of the profile's. */
static void note_doubtful_times(struct profile *profile, const struct tracing *tracing)
{
    const struct traced_time *worst = NULL;
    size_t count = 0;
    VECTOR_EACH(&tracing->by_function, time) {
        if (time->cost_ns > time->left_ns && time->cost_ns > tracing->whole.left_ns / 10) {
            worst = worst && worst->cost_ns >= time->cost_ns ? worst : time;
            count++;
        }
    }
    if (!worst)
        return;
    char others[48] = "";
    if (count > 1)
        snprintf(others, sizeof others, " and %zu other function%s", count - 1,
                 count > 2 ? "s" : "");
    string_id name = profile->functions.items[worst - tracing->by_function.items].name;
    builder_note(profile, NOTE_WARNING,
                 "tracing took most of the time in %s%s, so the time that is left there is rough; "
                 "the counts are exact, and -m cpu gives the times",
                 profile_string(profile, name), others);
}

static void note_what_is_missing(struct profile *profile, const struct tracing *tracing)
{
    bool has_ruby = false;
    VECTOR_EACH(&profile->functions, function) {
        has_ruby |= function->kind == FUNCTION_INTERPRETED;
        if (function->kind == FUNCTION_INTERPRETED &&
            strcmp(profile_string(profile, function->name), "Ractor.new") == 0)
            builder_note(
                profile, NOTE_WARNING,
                "only the main Ractor's calls are counted, and Ruby before 4.0 may stop "
                "reporting those once another Ractor has been collected; -m cpu sees all Ractors");
    }
    if (has_ruby)
        builder_note(
            profile, NOTE_HINT,
            "tracing turns the gains of YJIT and ZJIT off, so these are the interpreter's times; "
            "-m cpu shows the program as it really runs");
    if (!tracing->has_calls)
        builder_note(
            profile, NOTE_WARNING,
            "no calls were traced: build native code with -finstrument-functions, or count the "
            "calls of a program as it is with -m instructions");
}

static void finish(struct finalize *finalize)
{
    static const char *const clock_names[] = { "wall", "process", "thread", "cycles" };
    const struct recording_settings *settings = &finalize->recording->settings;
    struct tracing *tracing = tracing_of(finalize);
    if (settings->meters & METER_BIT(METER_CALLS)) {
        facts_set_text(finalize->profile, "clock",
                       clock_names[settings->call_clock % COUNT_OF(clock_names)]);
        facts_set_number(finalize->profile, FACT_TRACING_COST, UNIT_NANOSECONDS,
                         whole_ns(tracing->whole.cost_ns));
        note_doubtful_times(finalize->profile, tracing);
        note_what_is_missing(finalize->profile, tracing);
    }
    VECTOR_FREE(&tracing->by_function);
    free(tracing);
}

static const struct reader calls_reader = {
    .id = READER_CALLS,
    .begin_image = begin_image,
    .read_record = read_record,
    .read_measurement = read_measurement,
    .finish = finish,
};
REGISTRY_ADD(chiri_readers, calls_reader);
