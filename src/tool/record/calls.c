/* -m calls: turns ticks into time, less what the hooks themselves took. */
#include "common/spool/calls.h"

#include <math.h>

#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/record/finalize/reader.h"
#include "tool/util/units.h"

#define CALL_COUNT_FLAGS (METRIC_EXACT | METRIC_COUNTS_CALLS)

static const struct mode calls_mode = {
    .name = "calls",
    .meter = METER_CALLS,
    .metrics = { { "time", UNIT_NANOSECONDS },
                 { "calls", UNIT_COUNT, CALL_COUNT_FLAGS, CALL_COUNT_FLAGS } },
};
REGISTRY_ADD(chiri_modes, calls_mode);

struct tracing {
    struct call_clock_record clock; /* of the image being read */
    double cost_ns;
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
        (clock.ticks_per_event > 0 || tracing_of(image->finalize)->clock.ticks_per_event == 0))
        tracing_of(image->finalize)->clock = clock;
}

/* Also for what a damaged spool may hold. */
static int64_t whole_ns(double ns)
{
    return ns > 0 && ns < 0x1p60 ? llround(ns) : 0;
}

static bool read_measurement(struct image *image, struct measurement *measurement)
{
    if (measurement->meter != METER_CALLS)
        return false;
    struct tracing *tracing = tracing_of(image->finalize);
    int64_t *values = measurement->values;
    double ticks = (double)values[CALL_TICKS];
    double cost_ticks =
        fmin(ticks, (double)values[CALL_STRETCHES] * tracing->clock.ticks_per_event);
    values[CALL_TICKS] = whole_ns((ticks - cost_ticks) * tracing->clock.ns_per_tick);
    tracing->cost_ns += cost_ticks * tracing->clock.ns_per_tick;
    tracing->has_calls = true;
    return false;
}

static void note_what_is_missing(struct profile *profile, const struct tracing *tracing)
{
    bool has_ruby = false;
    VECTOR_EACH(&profile->functions, function) {
        has_ruby |= function->kind == FUNCTION_RUBY;
        if (function->kind == FUNCTION_RUBY &&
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
                         whole_ns(tracing->cost_ns));
        note_what_is_missing(finalize->profile, tracing);
    }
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
