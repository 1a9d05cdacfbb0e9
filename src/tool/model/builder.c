#include "tool/model/builder.h"

#include <string.h>

#include "tool/model/indexes.h"
#include "tool/model/masking.h"
#include "tool/util/buffer.h"
#include "tool/util/word_map.h"

/* Sums of a metric, and differences of two such sums, then fit in 64 bits. */
#define LARGEST_TOTAL (INT64_MAX / 2)

/* What makes an item itself. */
struct identity {
    uint64_t words[3];
};

typedef struct identity identify_function(const void *item);

static struct hash_index *index_of(struct profile *profile, enum table table)
{
    if (!profile->indexes)
        profile->indexes = memory_allocate(1, sizeof *profile->indexes);
    return &profile->indexes->of[table];
}

static inline uint64_t hash_identity(struct identity identity)
{
    return hash_combine(hash_combine(identity.words[0], identity.words[1]), identity.words[2]);
}

/* Returns the index of the item equal to `wanted`, or `count` if the caller must append it. */
static inline uint32_t find(struct hash_index *index, const void *items, size_t count,
                            size_t item_size, identify_function *identify, const void *wanted)
{
    const char *bytes = items;
    while (index->count < count)
        hash_index_add(index, hash_identity(identify(bytes + index->count * item_size)),
                       index->count);

    struct identity identity = identify(wanted);
    struct hash_probe probe = hash_index_probe(index, hash_identity(identity));
    for (uint32_t id; hash_index_next(index, &probe, &id);) {
        struct identity candidate = identify(bytes + id * item_size);
        if (memcmp(&candidate, &identity, sizeof identity) == 0)
            return id;
    }
    return count;
}

#define INTERN(profile, table, vector, identify, item)                                    \
    __extension__({                                                                       \
        uint32_t found = find(index_of(profile, table), (vector)->items, (vector)->count, \
                              sizeof(item), identify, &(item));                           \
        if (found == (vector)->count)                                                     \
            VECTOR_PUSH(vector, item);                                                    \
        found;                                                                            \
    })

struct profile *builder_create(void)
{
    struct profile *profile = memory_allocate(1, sizeof *profile);
    VECTOR_PUSH(&profile->strings, "");
    VECTOR_EXTEND(&profile->modules, 1);
    VECTOR_EXTEND(&profile->functions, 1);
    VECTOR_EXTEND(&profile->frames, 1);
    VECTOR_EXTEND(&profile->stacks, 1);
    VECTOR_EXTEND(&profile->processes, 1);
    VECTOR_EXTEND(&profile->threads, 1);
    VECTOR_EXTEND(&profile->labels, 1);
    VECTOR_EXTEND(&profile->spans, 1);
    return profile;
}

static string_id intern_text(struct profile *profile, const char *text, size_t size)
{
    struct hash_index *index = index_of(profile, TABLE_STRINGS);
    while (index->count < profile->strings.count) {
        const char *known = profile->strings.items[index->count];
        hash_index_add(index, hash_bytes(known, strlen(known)), index->count);
    }
    struct hash_probe probe = hash_index_probe(index, hash_bytes(text, size));
    for (uint32_t id; hash_index_next(index, &probe, &id);) {
        const char *known = profile->strings.items[id];
        if (strncmp(known, text, size) == 0 && known[size] == '\0')
            return id;
    }
    return VECTOR_PUSH(&profile->strings, arena_copy(&profile->arena, text, size));
}

string_id builder_string(struct profile *profile, const char *text)
{
    return intern_text(profile, text, strlen(text));
}

string_id builder_bytes(struct profile *profile, const void *bytes, size_t size)
{
    const char *text = bytes;
    if (size == 0)
        return 0;
    if (!memchr(text, '\0', size))
        return intern_text(profile, text, size);
    struct buffer escaped = { 0 };
    for (size_t i = 0; i < size; i++) {
        if (text[i])
            buffer_add_byte(&escaped, text[i]);
        else
            buffer_add_string(&escaped, "\\x00");
    }
    string_id id = builder_string(profile, buffer_string(&escaped));
    buffer_free(&escaped);
    return id;
}

static string_id intern_formatted(struct profile *profile, const char *format, va_list arguments)
{
    struct buffer text = { 0 };
    buffer_format_list(&text, format, arguments);
    string_id id = builder_bytes(profile, text.bytes, text.size);
    buffer_free(&text);
    return id;
}

string_id builder_format(struct profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    string_id id = intern_formatted(profile, format, arguments);
    va_end(arguments);
    return id;
}

/* Gives each of `rows` rows of `width` values one more, in an array that already has the room. */
static void widen(int64_t *values, size_t rows, size_t width)
{
    for (size_t row = rows; row-- > 0;) {
        memmove(values + row * (width + 1), values + row * width, width * sizeof *values);
        values[row * (width + 1) + width] = 0;
    }
}

uint32_t builder_metric(struct profile *profile, const char *name, const char *unit, uint32_t flags)
{
    int found = profile_find_metric(profile, name);
    if (found >= 0)
        return found;
    size_t width = profile->metrics.count;
    VECTOR_EXTEND(&profile->sample_values, profile->samples.count * (width + 1));
    widen(profile->sample_values.items, profile->samples.count, width);
    VECTOR_EXTEND(&profile->edge_values, profile->edges.count * (width + 1));
    widen(profile->edge_values.items, profile->edges.count, width);
    struct metric metric = { builder_string(profile, name), builder_string(profile, unit), flags };
    return VECTOR_PUSH(&profile->metrics, metric);
}

static struct identity identify_module(const void *item)
{
    const struct module *module = item;
    return (struct identity){ { module->name, module->path, module->build_id } };
}

module_id builder_module(struct profile *profile, struct module module)
{
    return INTERN(profile, TABLE_MODULES, &profile->modules, identify_module, module);
}

static struct identity identify_function_row(const void *item)
{
    const struct function *function = item;
    return (struct identity){ { word_pair(function->name, function->module), function->file,
                                function->kind } };
}

function_id builder_function(struct profile *profile, struct function function)
{
    function_id id =
        INTERN(profile, TABLE_FUNCTIONS, &profile->functions, identify_function_row, function);
    struct function *known = &profile->functions.items[id];
    if (id == 0)
        return 0;
    known->flags |= function.flags;
    known->symbol = known->symbol ? known->symbol : function.symbol;
    known->owner = known->owner ? known->owner : function.owner;
    known->first_line = known->first_line ? known->first_line : function.first_line;
    return id;
}

static struct identity identify_frame(const void *item)
{
    const struct frame *frame = item;
    uint32_t kind = (uint32_t)frame->category << 1 | frame->is_inlined;
    return (struct identity){ { word_pair(frame->function, frame->file), frame->address,
                                word_pair(frame->line, kind) } };
}

frame_id builder_frame(struct profile *profile, struct frame frame)
{
    return INTERN(profile, TABLE_FRAMES, &profile->frames, identify_frame, frame);
}

frame_id builder_pseudo_frame(struct profile *profile, const char *name, enum category category)
{
    struct function function = { .name = builder_string(profile, name), .kind = FUNCTION_PSEUDO };
    return builder_frame(profile, (struct frame){ .function = builder_function(profile, function),
                                                  .category = category });
}

struct stack builder_derive_stack(const struct profile *profile, stack_id parent, frame_id frame)
{
    const struct stack *caller = &profile->stacks.items[parent];
    return (struct stack){
        .parent = parent,
        .frame = frame,
        .depth = caller->depth + 1,
        .category = category_beneath(caller->category, profile->frames.items[frame].category),
    };
}

static struct identity identify_stack(const void *item)
{
    const struct stack *stack = item;
    return (struct identity){ { stack->parent, stack->frame } };
}

stack_id builder_stack(struct profile *profile, stack_id parent, frame_id frame)
{
    struct stack stack = builder_derive_stack(profile, parent, frame);
    return INTERN(profile, TABLE_STACKS, &profile->stacks, identify_stack, stack);
}

static struct identity identify_process(const void *item)
{
    const struct process *process = item;
    return (struct identity){ { process->pid, process->name } };
}

process_id builder_process(struct profile *profile, struct process process)
{
    return INTERN(profile, TABLE_PROCESSES, &profile->processes, identify_process, process);
}

static struct identity identify_thread(const void *item)
{
    const struct thread *thread = item;
    return (struct identity){ { thread->process, thread->tid, thread->name } };
}

thread_id builder_thread(struct profile *profile, struct thread thread)
{
    return INTERN(profile, TABLE_THREADS, &profile->threads, identify_thread, thread);
}

static struct identity identify_labels(const void *item)
{
    const struct labels *labels = item;
    return (struct identity){ { labels->rest, labels->key, labels->value } };
}

labels_id builder_labels(struct profile *profile, labels_id rest, string_id key, string_id value)
{
    struct labels labels = { .rest = rest, .key = key, .value = value };
    return INTERN(profile, TABLE_LABELS, &profile->labels, identify_labels, labels);
}

static struct identity identify_sample(const void *item)
{
    const struct sample *sample = item;
    return (struct identity){ { word_pair(sample->stack, sample->holder),
                                word_pair(sample->thread, sample->holder_thread),
                                sample->labels } };
}

uint32_t builder_sample(struct profile *profile, struct sample sample)
{
    uint32_t id = INTERN(profile, TABLE_SAMPLES, &profile->samples, identify_sample, sample);
    VECTOR_EXTEND(&profile->sample_values, profile->samples.count * profile->metrics.count);
    return id;
}

static struct identity identify_edge(const void *item)
{
    const struct edge *edge = item;
    return (struct identity){ { edge->caller, edge->callee } };
}

uint32_t builder_edge(struct profile *profile, frame_id caller, function_id callee)
{
    struct edge edge = { .caller = caller, .callee = callee };
    uint32_t id = INTERN(profile, TABLE_EDGES, &profile->edges, identify_edge, edge);
    VECTOR_EXTEND(&profile->edge_values, profile->edges.count * profile->metrics.count);
    return id;
}

static void add_saturating(int64_t *sum, int64_t value)
{
    if (__builtin_add_overflow(*sum, value, sum))
        *sum = value < 0 ? INT64_MIN : INT64_MAX;
}

void builder_add_to_sample(struct profile *profile, uint32_t sample, uint32_t metric, int64_t value)
{
    add_saturating(&profile->sample_values.items[sample * profile->metrics.count + metric], value);
}

void builder_add_to_edge(struct profile *profile, uint32_t edge, uint32_t metric, int64_t value)
{
    add_saturating(&profile->edge_values.items[edge * profile->metrics.count + metric], value);
}

void builder_note(struct profile *profile, enum note_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    string_id text = intern_formatted(profile, format, arguments);
    va_end(arguments);
    VECTOR_EACH(&profile->notes, note) {
        if (note->text == text)
            return;
    }
    VECTOR_PUSH(&profile->notes, (struct note){ .text = text, .level = level });
}

/* Events, markers and points all begin with their time. */
static int by_time(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void sort_by_time(void *items, size_t count, size_t item_size)
{
    const char *bytes = items;
    for (size_t i = 1; i < count; i++) {
        if (by_time(bytes + (i - 1) * item_size, bytes + i * item_size) > 0) {
            qsort(items, count, item_size, by_time);
            return;
        }
    }
}

static bool sums_fit(const int64_t *values, size_t count, size_t width, size_t metric)
{
    uint64_t total = 0;
    for (size_t i = metric; i < count && total <= LARGEST_TOTAL; i += width)
        total += values[i] < 0 ? -(uint64_t)values[i] : (uint64_t)values[i];
    return total <= LARGEST_TOTAL;
}

bool builder_finish(struct profile *profile, struct error *error)
{
    builder_drop_indexes(profile);
    masking_apply(profile);
    sort_by_time(profile->events.items, profile->events.count, sizeof(struct event));
    sort_by_time(profile->markers.items, profile->markers.count, sizeof(struct marker));
    sort_by_time(profile->points.items, profile->points.count, sizeof(struct point));
    size_t width = profile->metrics.count;
    for (size_t metric = 0; metric < width; metric++) {
        if (!sums_fit(profile->sample_values.items, profile->sample_values.count, width, metric) ||
            !sums_fit(profile->edge_values.items, profile->edge_values.count, width, metric))
            return error_set(error, "the values of %s add up to more than 2^62, which is the limit",
                             profile_string(profile, profile->metrics.items[metric].name));
    }
    return true;
}

void builder_drop_indexes(struct profile *profile)
{
    indexes_free(profile->indexes);
    profile->indexes = NULL;
}
