#include "tool/push/requests.h"

#include <inttypes.h>

#include "common/base/hash.h"
#include "tool/analysis/metrics.h"
#include "tool/analysis/selection.h"
#include "tool/formats/gzip.h"
#include "tool/formats/pprof.h"
#include "tool/model/builder.h"
#include "tool/model/copier.h"
#include "tool/model/facts.h"
#include "tool/model/spans.h"
#include "tool/util/units.h"

enum {
    /* The limit is 4 MiB, but the rate limit refuses anything above its burst of 2 MiB, every time.
     * Half of that also passes while other hosts are sending. */
    MOST_PROFILE_BYTES = 1 << 20,
    MOST_SAMPLES = 16000,
    MOST_FRAMES = 1000,
    KEPT_OUTER_FRAMES = 200,
    MOST_TYPES = 4,
    /* The server refuses what is an hour old, as the start of a long window would be. */
    LONGEST_BACKDATING_SECONDS = 600,
};

enum { REQUEST_SERIES = 1 };
enum { SERIES_SAMPLE = 2 };
enum { RAW_PROFILE = 1, RAW_ID };

/* Grafana knows a profile type as NAME:TYPE:UNIT:PERIOD:PERIOD_UNIT. */
struct profile_kind {
    const char *name;
    struct pprof_period period;
    struct {
        const char *metric;
        const char *type;
    } types[MOST_TYPES];
    const char *only_without; /* a metric */
    const char *only_with;
};

#define OBJECT_TYPES                                                             \
    {                                                                            \
        { "objects", "alloc_objects" }, { "retained_objects", "inuse_objects" }, \
            { "retained_bytes", "inuse_space" },                                 \
    }

/* A kind is sent if the window has its first metric. */
static const struct profile_kind kinds[] = {
    { "process_cpu", { "cpu", UNIT_NANOSECONDS }, { { "cpu", "cpu" } } },
    { "wall", { "wall", UNIT_NANOSECONDS }, { { "wall", "wall" } } },
    { "memory",
      { "space", UNIT_BYTES },
      { { "alloc_count", "alloc_objects" },
        { "alloc_bytes", "alloc_space" },
        { "live_count", "inuse_objects" },
        { "live_bytes", "inuse_space" } } },
    { "memory", { "space", UNIT_BYTES }, OBJECT_TYPES, .only_without = "alloc_count" },
    { "objects", { "space", UNIT_BYTES }, OBJECT_TYPES, .only_with = "alloc_count" },
};

struct sending {
    const struct profile *window;
    const struct profile_kind *kind;
    struct series_labels labels;
    push_request_list *requests;
};

int64_t push_requests_time_ns(const struct profile *window)
{
    int64_t length_ns = facts_number(window, FACT_WALL, 0);
    return facts_number(window, FACT_STARTED, 0) +
           GREATER(length_ns - LONGEST_BACKDATING_SECONDS * NS_PER_SECOND, 0);
}

/* The server would cut the leaf end off, which is where the time is spent. */
static stack_id fit_stack(struct copier *copier, stack_id stack)
{
    const struct stack *stacks = copier->from->stacks.items;
    if (stacks[stack].depth <= MOST_FRAMES)
        return copier_stack(copier, stack);
    frame_id inner[MOST_FRAMES - KEPT_OUTER_FRAMES - 1];
    for (size_t i = COUNT_OF(inner); i-- > 0; stack = stacks[stack].parent)
        inner[i] = copier_frame(copier, stacks[stack].frame);
    while (stacks[stack].depth > KEPT_OUTER_FRAMES)
        stack = stacks[stack].parent;
    stack = builder_stack(copier->to, copier_stack(copier, stack),
                          builder_pseudo_frame(copier->to, FRAME_NAME_OMITTED, CATEGORY_NATIVE));
    for (size_t i = 0; i < COUNT_OF(inner); i++)
        stack = builder_stack(copier->to, stack, inner[i]);
    return stack;
}

static labels_id fit_labels(const struct profile *from, labels_id id, uint32_t room,
                            struct profile *to)
{
    labels_id fitted = 0;
    for (; id && room > 0; id = from->labels.items[id].rest) {
        /* A series for each SQL statement would be too many. The request and the job stay. */
        const char *key_name = profile_string(from, from->labels.items[id].key);
        if (strcmp(key_name, LABEL_SPAN) == 0 || strcmp(key_name, LABEL_SPAN_LANE) == 0)
            continue;
        struct buffer name = { 0 };
        struct buffer value = { 0 };
        push_labels_fit_name(&name, profile_string(from, from->labels.items[id].key));
        push_labels_fit_value(&value, profile_string(from, from->labels.items[id].value));
        if (value.size > 0 && !profile_label(to, fitted, name.bytes)) {
            string_id key = builder_string(to, name.bytes);
            fitted = builder_labels(to, fitted, key, builder_string(to, value.bytes));
            room--;
        }
        buffer_free(&name);
        buffer_free(&value);
    }
    return fitted;
}

/* The window with the kind's types alone. Threads and processes are left out: each name would be a
 * series, of which a server allows a few thousand. */
static struct profile *extract_kind(const struct sending *sending)
{
    const struct profile *window = sending->window;
    struct profile *whole = builder_create();
    int metrics[MOST_TYPES] = { 0 };
    for (size_t i = 0; i < MOST_TYPES && sending->kind->types[i].metric; i++) {
        int metric = profile_find_metric(window, sending->kind->types[i].metric);
        if (metric >= 0)
            metrics[builder_metric(whole, sending->kind->types[i].type,
                                   metrics_unit(window, metric), 0)] = metric;
    }
    struct copier copier = copier_create(window, whole);
    labels_id *labels = memory_allocate(window->labels.count, sizeof *labels);
    uint32_t room = PUSH_MOST_LABELS - LESSER(sending->labels.count, PUSH_MOST_LABELS);
    for (size_t i = 0; i < window->samples.count; i++) {
        struct sample sample = window->samples.items[i];
        for (uint32_t type = 0; type < LESSER(whole->metrics.count, MOST_TYPES); type++) {
            int64_t value = profile_sample_values(window, i)[metrics[type]];
            if (value <= 0)
                continue;
            if (!labels[sample.labels])
                labels[sample.labels] = fit_labels(window, sample.labels, room, whole);
            struct sample fitted = { fit_stack(&copier, sample.stack), 0, labels[sample.labels] };
            builder_add_to_sample(whole, builder_sample(whole, fitted), type, value);
        }
    }
    free(labels);
    copier_free(&copier);
    return whole;
}

static struct profile *extract_samples(const struct profile *whole, size_t first, size_t end)
{
    struct profile *part = builder_create();
    for (size_t type = 0; type < whole->metrics.count; type++)
        builder_metric(part, metrics_name(whole, type), metrics_unit(whole, type), 0);
    struct copier copier = copier_create(whole, part);
    for (size_t i = first; i < end; i++) {
        uint32_t sample = builder_sample(part, copier_sample(&copier, whole->samples.items[i]));
        for (uint32_t type = 0; type < whole->metrics.count; type++)
            builder_add_to_sample(part, sample, type, profile_sample_values(whole, i)[type]);
    }
    copier_free(&copier);
    return part;
}

static void add_request(struct sending *sending, struct buffer *pprof)
{
    const struct buffer *labels = &sending->labels.fields;
    uint64_t high = hash_bytes(labels->bytes, labels->size);
    uint64_t low = hash_bytes(pprof->bytes, pprof->size);
    struct buffer id = { 0 };
    buffer_format(&id, "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-8%03" PRIx64 "-%012" PRIx64,
                  low >> 32, low >> 16 & 0xffff, low & 0xfff, high >> 52, high & 0xffffffffffff);
    struct buffer sample = { 0 };
    protobuf_add_part(&sample, RAW_PROFILE, pprof);
    protobuf_add_part(&sample, RAW_ID, &id);
    struct buffer series = { 0 };
    buffer_add(&series, labels->bytes, labels->size);
    protobuf_add_part(&series, SERIES_SAMPLE, &sample);
    struct buffer plain = { 0 };
    protobuf_add_part(&plain, REQUEST_SERIES, &series);
    struct push_request request = { .plain_bytes = plain.size };
    gzip_compress(plain.bytes, plain.size, &request.body);
    VECTOR_PUSH(sending->requests, request);
    buffer_free(&plain);
}

/* Takes `profile` over. */
static void add_in_parts(struct sending *sending, struct profile *profile, size_t first_request)
{
    /* Of profiles with equal labels and the same millisecond, the server keeps only one. */
    int64_t number = (int64_t)(sending->requests->count - first_request);
    facts_set_number(profile, FACT_STARTED, UNIT_COUNT,
                     push_requests_time_ns(sending->window) + number * NS_PER_MS);
    facts_set_number(profile, FACT_WALL, UNIT_NANOSECONDS,
                     facts_number(sending->window, FACT_WALL, 0));
    struct pprof_period period = sending->kind->period;
    int64_t rate_hz = facts_number(sending->window, FACT_ASKED_RATE, 0);
    if (strcmp(period.unit, UNIT_NANOSECONDS) == 0 && rate_hz > 0)
        period.length = NS_PER_SECOND / rate_hz;
    size_t count = profile->samples.count;
    struct buffer pprof = { 0 };
    if (count <= MOST_SAMPLES)
        pprof_encode(profile, 0, period, &pprof);
    size_t parts = count > MOST_SAMPLES ? (count - 1) / MOST_SAMPLES + 1
                                        : LESSER(pprof.size / MOST_PROFILE_BYTES + 1, count);
    if (parts == 1)
        add_request(sending, &pprof);
    buffer_free(&pprof);
    for (size_t i = 0; parts > 1 && i < parts; i++)
        add_in_parts(sending, extract_samples(profile, count * i / parts, count * (i + 1) / parts),
                     first_request);
    profile_free(profile);
}

static void add_kind(const struct profile *window, const struct profile_kind *kind,
                     const struct series_labels *labels, push_request_list *requests)
{
    struct sending sending = { window, kind, { .count = labels->count }, requests };
    push_labels_add(&sending.labels, "__name__", kind->name);
    /* Or the server would take allocations for totals since the start, as Go's are. */
    push_labels_add(&sending.labels, "__delta__", "false");
    buffer_add(&sending.labels.fields, labels->fields.bytes, labels->fields.size);
    add_in_parts(&sending, extract_kind(&sending), requests->count);
    buffer_free(&sending.labels.fields);
}

static bool has_metric(const struct profile *window, const char *name)
{
    return profile_find_metric(window, name) >= 0;
}

bool push_requests_make(struct profile *window, const struct series_labels *labels,
                        push_request_list *requests, struct error *error)
{
    window = selection_consume(window, &(struct selection){ 0 }, error);
    if (!window)
        return false;
    /* The server shows neither, and frames that differ in nothing else become one. */
    VECTOR_EACH(&window->frames, frame)
        frame->address = 0;
    VECTOR_EACH(&window->functions, function)
        function->symbol = 0;
    bool is_known = false;
    for (const struct profile_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (has_metric(window, kind->types[0].metric) &&
            !(kind->only_without && has_metric(window, kind->only_without)) &&
            !(kind->only_with && !has_metric(window, kind->only_with))) {
            add_kind(window, kind, labels, requests);
            is_known = true;
        }
    }
    if (!is_known) {
        const char *metric = metrics_name(window, window->default_metric);
        struct buffer type = { 0 };
        push_labels_fit_name(&type, metric);
        struct pprof_period period = { type.bytes, metrics_unit(window, window->default_metric) };
        add_kind(window, &(struct profile_kind){ "events", period, { { metric, type.bytes } } },
                 labels, requests);
        buffer_free(&type);
    }
    profile_free(window);
    return true;
}

void push_requests_free(push_request_list *requests)
{
    VECTOR_EACH(requests, request)
        buffer_free(&request->body);
    VECTOR_FREE(requests);
}
