#include "tool/analysis/merge.h"

#include "tool/analysis/metrics.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/model/spans.h"
#include "tool/util/units.h"

enum { MOST_SPANS_BEFORE_COMPACTING = 1 << 18 };

static void start_sum(struct merger *merger, const struct profile *first)
{
    struct profile *sum = merger->sum = builder_create();
    uint32_t places[PROFILE_MAX_METRICS] = { 0 };
    for (size_t i = 0; i < first->metrics.count; i++)
        places[i] = builder_metric(sum, metrics_name(first, i), metrics_unit(first, i),
                                   first->metrics.items[i].flags);
    sum->architecture = first->architecture;
    sum->default_metric = places[first->default_metric];
    sum->timeline_metric = places[first->timeline_metric];
    sum->has_edges_only = first->has_edges_only;
}

static void list_metrics(const struct profile *profile, struct buffer *list)
{
    for (size_t i = 0; i < profile->metrics.count; i++)
        buffer_format(list, "%s%s (%s)", i ? ", " : "", metrics_name(profile, i),
                      metrics_unit(profile, i));
}

/* Sets each metric's place in the sum. */
static bool match_metrics(const struct profile *sum, const struct profile *profile,
                          uint32_t *places, struct error *error)
{
    bool match = sum->metrics.count == profile->metrics.count;
    for (size_t i = 0; match && i < profile->metrics.count; i++) {
        int place = profile_find_metric(sum, metrics_name(profile, i));
        match = place >= 0 && strcmp(metrics_unit(sum, place), metrics_unit(profile, i)) == 0;
        places[i] = place;
    }
    if (match)
        return true;
    struct buffer lists[2] = { { 0 } };
    list_metrics(profile, &lists[0]);
    list_metrics(sum, &lists[1]);
    error_set(error,
              "the metrics do not match: it has %s, but the profiles before it have %s; merge only "
              "profiles of the same mode",
              buffer_string(&lists[0]), buffer_string(&lists[1]));
    buffer_free(&lists[0]);
    buffer_free(&lists[1]);
    return false;
}

bool merger_adds_up(const char *fact)
{
    static const char *const names[] = {
        FACT_WALL,         FACT_USER,         FACT_SYSTEM,       FACT_MINOR_FAULTS,
        FACT_MAJOR_FAULTS, FACT_LOST_SAMPLES, FACT_TRACING_COST,
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(fact, names[i]) == 0)
            return true;
    }
    return false;
}

/* False when the fact is not known for every run, or has no value that is true of all. */
static bool combine_fact(struct copier *copier, struct fact *fact)
{
    const char *name = profile_string(copier->to, fact->name);
    const struct fact *other = facts_find(copier->from, name);
    if (!other)
        return false;
    if (merger_adds_up(name))
        return !__builtin_add_overflow(fact->number, other->number, &fact->number);
    if (strcmp(name, FACT_PEAK_RESIDENT) == 0)
        fact->number = GREATER(fact->number, other->number);
    else if (strcmp(name, FACT_STARTED) == 0)
        fact->number = LESSER(fact->number, other->number);
    else
        return fact->number == other->number && fact->text == copier_string(copier, other->text);
    return true;
}

static void add_facts(struct copier *copier, bool is_first)
{
    struct profile *sum = copier->to;
    int64_t runs = facts_number(sum, FACT_MERGED_RUNS, 0);
    size_t kept = 0;
    VECTOR_EACH(&sum->facts, fact) {
        if (combine_fact(copier, fact))
            sum->facts.items[kept++] = *fact;
    }
    sum->facts.count = kept;
    for (size_t i = 0; is_first && i < copier->from->facts.count; i++)
        VECTOR_PUSH(&sum->facts, copier_fact(copier, copier->from->facts.items[i]));
    facts_set_number(sum, FACT_MERGED_RUNS, UNIT_COUNT, runs);
    facts_add_number(sum, FACT_MERGED_RUNS, UNIT_COUNT,
                     facts_number(copier->from, FACT_MERGED_RUNS, 1));
    VECTOR_EACH(&copier->from->notes, note)
        builder_note(sum, note->level, "%s", profile_string(copier->from, note->text));
}

static int64_t add_wrapping(int64_t left, int64_t right)
{
    return (int64_t)((uint64_t)left + (uint64_t)right);
}

/* Returns each sample's place in the sum. */
static uint32_t *add_samples(struct copier *copier, const uint32_t *metrics)
{
    const struct profile *from = copier->from;
    uint32_t *places = memory_allocate(from->samples.count, sizeof *places);
    for (size_t i = 0; i < from->samples.count; i++) {
        places[i] = builder_sample(copier->to, copier_sample(copier, from->samples.items[i]));
        for (size_t metric = 0; metric < from->metrics.count; metric++)
            builder_add_to_sample(copier->to, places[i], metrics[metric],
                                  profile_sample_values(from, i)[metric]);
    }
    for (size_t i = 0; i < from->edges.count; i++) {
        const struct edge *edge = &from->edges.items[i];
        frame_id caller = copier_frame(copier, edge->caller);
        uint32_t place = builder_edge(copier->to, caller, copier_function(copier, edge->callee));
        int64_t *calls = &copier->to->edges.items[place].calls;
        *calls = add_wrapping(*calls, edge->calls);
        for (size_t metric = 0; metric < from->metrics.count; metric++)
            builder_add_to_edge(copier->to, place, metrics[metric],
                                profile_edge_values(from, i)[metric]);
    }
    return places;
}

static int64_t shift(struct merger *merger, int64_t start_ns, int64_t time_ns)
{
    int64_t shifted_ns = add_wrapping(start_ns, time_ns);
    merger->end_ns = GREATER(merger->end_ns, shifted_ns);
    return shifted_ns;
}

/* `samples` is NULL if the events are of another metric than the sum's. */
static void add_timeline(struct merger *merger, struct copier *copier, const uint32_t *samples)
{
    const struct profile *from = copier->from;
    int64_t start_ns = merger->end_ns;
    shift(merger, start_ns, facts_number(from, FACT_WALL, 0));
    for (size_t i = 0; samples && i < from->events.count; i++) {
        struct event event = from->events.items[i];
        VECTOR_PUSH(&merger->sum->events, (struct event){ shift(merger, start_ns, event.time_ns),
                                                          event.value, samples[event.sample] });
    }
    VECTOR_EACH(&from->markers, original) {
        struct marker marker = copier_marker(copier, *original);
        marker.time_ns = shift(merger, start_ns, marker.time_ns);
        VECTOR_PUSH(&merger->sum->markers, marker);
    }
    VECTOR_EACH(&from->points, original) {
        struct point point = copier_point(copier, *original);
        point.time_ns = shift(merger, start_ns, point.time_ns);
        VECTOR_PUSH(&merger->sum->points, point);
    }
    spans_copy(copier, start_ns);
    if (merger->sum->spans.count > MOST_SPANS_BEFORE_COMPACTING)
        spans_compact(merger->sum);
}

static void add_code_and_sources(struct merger *merger, struct copier *copier)
{
    const struct profile *from = copier->from;
    struct profile *sum = merger->sum;
    if (sum->code.count == 0)
        sum->architecture = from->code.count ? from->architecture : sum->architecture;
    if (from->code.count && from->architecture != sum->architecture)
        builder_note(
            sum, NOTE_HINT,
            "the runs are of different processors, so only the first one's machine code was kept");
    for (size_t i = 0; from->architecture == sum->architecture && i < from->code.count; i++) {
        const struct code *code = &from->code.items[i];
        uint64_t identity =
            hash_combine(hash_word(copier_function(copier, code->function)), code->address);
        if ((*word_map_at(&merger->known_code, identity))++ == 0)
            VECTOR_PUSH(&sum->code, copier_code(copier, *code));
    }
    VECTOR_EACH(&from->sources, source) {
        uint64_t *place = word_map_at(&merger->known_sources, copier_string(copier, source->path));
        if (!*place)
            *place = VECTOR_PUSH(&sum->sources, copier_source(copier, *source)) + 1;
        else if (sum->sources.items[*place - 1].hash != source->hash)
            builder_note(sum, NOTE_HINT,
                         "some source files differ between the runs, so one line number may stand "
                         "for different lines");
    }
}

bool merger_accepts(const struct merger *merger, const struct profile *profile)
{
    uint32_t places[PROFILE_MAX_METRICS];
    return match_metrics(merger->sum, profile, places, &(struct error){ 0 });
}

bool merger_add(struct merger *merger, const struct profile *profile, struct error *error)
{
    bool is_first = !merger->sum;
    if (is_first)
        start_sum(merger, profile);
    struct profile *sum = merger->sum;
    uint32_t metrics[PROFILE_MAX_METRICS] = { 0 };
    if (!match_metrics(sum, profile, metrics, error))
        return false;
    if (sum->has_edges_only != profile->has_edges_only)
        return error_set(error, "one profile has whole stacks and another has only callers and "
                                "callees; merge each kind by itself");
    for (size_t i = 0; i < profile->metrics.count; i++) {
        uint32_t *flags = &sum->metrics.items[metrics[i]].flags;
        *flags |= profile->metrics.items[i].flags & METRIC_ESTIMATED;
        *flags &= profile->metrics.items[i].flags | ~(uint32_t)METRIC_EXACT;
    }
    struct copier copier = copier_create(profile, sum);
    add_facts(&copier, is_first);
    uint32_t *samples = add_samples(&copier, metrics);
    add_timeline(merger, &copier,
                 metrics[profile->timeline_metric] == sum->timeline_metric ? samples : NULL);
    add_code_and_sources(merger, &copier);
    free(samples);
    copier_free(&copier);
    return true;
}

bool merger_finish(struct merger *merger, struct error *error)
{
    spans_compact(merger->sum);
    return builder_finish(merger->sum, error);
}

void merger_free(struct merger *merger)
{
    profile_free(merger->sum);
    word_map_free(&merger->known_code);
    word_map_free(&merger->known_sources);
}
