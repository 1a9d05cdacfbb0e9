/* The Firefox Profiler's processed format, version 48, which later versions upgrade. Its tables are
 * objects of columns, and each thread has its own. */
#include <inttypes.h>
#include <string.h>

#include "tool/formats/timeline.h"
#include "tool/model/facts.h"
#include "tool/model/language.h"
#include "tool/model/spans.h"
#include "tool/util/json_writer.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

enum { MOST_COLUMNS = 10, CATEGORY_OTHER = CATEGORY_COUNT, RESOURCE_LIBRARY = 1 };

/* A value that is written as null. */
#define NONE INT64_MIN

/* How a column's numbers are written. */
enum cell_kind { CELL_INTEGER, CELL_BOOL, CELL_MILLISECONDS, CELL_MARKER_DATA };

enum phase { PHASE_INSTANT, PHASE_INTERVAL };

struct table {
    const char *name;
    const char *keys[MOST_COLUMNS];
    enum cell_kind kinds[MOST_COLUMNS];
    VECTOR(int64_t) columns[MOST_COLUMNS];
    size_t length;
    struct word_map rows; /* what a row stands for, to its index plus 1 */
};

enum table_kind { STACKS, FRAMES, FUNCTIONS, RESOURCES, SYMBOLS, SAMPLES, MARKERS, TABLE_COUNT };

struct thread_writer {
    const struct profile *profile;
    struct table tables[TABLE_COUNT];
    struct word_map strings;
    VECTOR(stack_id) path;
};

static const struct table empty_tables[TABLE_COUNT] = {
    [STACKS] = { "stackTable", { "frame", "prefix", "category", "subcategory" } },
    [FRAMES] = { "frameTable",
                 { "func", "line", "category", "subcategory", "address", "inlineDepth",
                   "nativeSymbol", "innerWindowID", "implementation", "column" } },
    [FUNCTIONS] = { "funcTable",
                    { "isJS", "relevantForJS", "name", "resource", "fileName", "lineNumber",
                      "columnNumber" },
                    { CELL_BOOL, CELL_BOOL } },
    [RESOURCES] = { "resourceTable", { "lib", "name", "host", "type" } },
    [SYMBOLS] = { "nativeSymbols", { "libIndex", "address", "name", "functionSize" } },
    [SAMPLES] = { "samples", { "time", "weight", "stack" }, { CELL_MILLISECONDS } },
    [MARKERS] = { "markers",
                  { "startTime", "data", "name", "endTime", "phase", "category" },
                  { CELL_MILLISECONDS, CELL_MARKER_DATA, CELL_INTEGER, CELL_MILLISECONDS } },
};

/* Returns the row's index. */
static int64_t add_row(struct table *table, const int64_t values[static MOST_COLUMNS])
{
    for (size_t i = 0; i < MOST_COLUMNS && table->keys[i]; i++)
        VECTOR_PUSH(&table->columns[i], values[i]);
    return (int64_t)table->length++;
}

#define ADD_ROW(table, ...) add_row(table, (int64_t[MOST_COLUMNS]){ __VA_ARGS__ })

/* Gives the index of the row for `key`, and whether the caller must now add it. */
static bool is_new(struct word_map *rows, uint64_t key, int64_t *index)
{
    uint64_t *number = word_map_at(rows, key);
    bool was_missing = !*number;
    if (was_missing)
        *number = rows->entries.count;
    *index = (int64_t)*number - 1;
    return was_missing;
}

static int64_t string_row(struct thread_writer *writer, string_id id)
{
    int64_t index;
    is_new(&writer->strings, id, &index);
    return index;
}

static int64_t resource_row(struct thread_writer *writer, module_id id)
{
    int64_t index = -1;
    if (id && is_new(&writer->tables[RESOURCES].rows, id, &index)) {
        int64_t name = string_row(writer, writer->profile->modules.items[id].name);
        ADD_ROW(&writer->tables[RESOURCES], id - 1, name, NONE, RESOURCE_LIBRARY);
    }
    return index;
}

/* Interpreted code counts as JavaScript, so that the profiler's filter separates it from native
 * code. */
static int64_t function_row(struct thread_writer *writer, function_id id)
{
    const struct function *function = &writer->profile->functions.items[id];
    struct table *table = &writer->tables[FUNCTIONS];
    int64_t index;
    if (!is_new(&table->rows, id, &index))
        return index;
    int64_t name = string_row(writer, function->name);
    int64_t resource = resource_row(writer, function->module);
    int64_t file = function->file ? string_row(writer, function->file) : NONE;
    return ADD_ROW(table, function->kind == FUNCTION_INTERPRETED, function->kind == FUNCTION_PSEUDO,
                   name, resource, file, function->first_line ? function->first_line : NONE, NONE);
}

/* Newer versions take a stack's category from its frame, so each category has a frame of its own.
 */
static int64_t frame_row(struct thread_writer *writer, const struct stack *stack)
{
    const struct frame *frame = &writer->profile->frames.items[stack->frame];
    int64_t index;
    if (!is_new(&writer->tables[FRAMES].rows, word_pair(stack->frame, stack->category), &index))
        return index;
    int64_t function = function_row(writer, frame->function);
    return ADD_ROW(&writer->tables[FRAMES], function, frame->line ? frame->line : NONE,
                   stack->category, 0, -1, 0, NONE, NONE, NONE, NONE);
}

static int64_t stack_row(struct thread_writer *writer, stack_id id)
{
    struct table *table = &writer->tables[STACKS];
    const uint64_t *known = NULL;
    for (; id && !(known = word_map_find(&table->rows, id));
         id = writer->profile->stacks.items[id].parent)
        VECTOR_PUSH(&writer->path, id);
    int64_t row = known ? (int64_t)*known - 1 : NONE;
    while (writer->path.count) {
        id = writer->path.items[--writer->path.count];
        const struct stack *stack = &writer->profile->stacks.items[id];
        int64_t frame = frame_row(writer, stack);
        row = ADD_ROW(table, frame, row, stack->category, 0);
        *word_map_at(&table->rows, id) = row + 1;
    }
    return row;
}

static void add_cell(struct buffer *output, enum cell_kind kind, int64_t value)
{
    if (kind == CELL_MARKER_DATA) {
        json_open_object(output, NULL);
        json_add_text(output, "type", value == PHASE_INTERVAL ? "Span" : "Mark");
        json_close_object(output);
    } else if (kind == CELL_MILLISECONDS && value != NONE) {
        json_add_decimal(output, NULL, value);
    } else if (kind == CELL_BOOL) {
        json_add_bool(output, NULL, value);
    } else if (value == NONE) {
        json_add_null(output, NULL);
    } else {
        json_add_integer(output, NULL, value);
    }
}

/* Frees the table. */
static void add_table(struct buffer *output, struct table *table, const char *weight_type)
{
    json_open_object(output, table->name);
    json_add_integer(output, "length", (int64_t)table->length);
    if (weight_type)
        json_add_text(output, "weightType", weight_type);
    for (size_t i = 0; i < MOST_COLUMNS && table->keys[i]; i++) {
        json_open_array(output, table->keys[i]);
        VECTOR_EACH(&table->columns[i], value)
            add_cell(output, table->kinds[i], *value);
        json_close_array(output);
        VECTOR_FREE(&table->columns[i]);
    }
    json_close_object(output);
    word_map_free(&table->rows);
}

/* `words` ends with NULL. */
static void add_words(struct buffer *output, const char *key, const char *const *words)
{
    json_open_array(output, key);
    for (; *words; words++)
        json_add_text(output, NULL, *words);
    json_close_array(output);
}

#define ADD_WORDS(output, key, ...) add_words(output, key, (const char *[]){ __VA_ARGS__, NULL })

static void add_pid(struct buffer *output, uint32_t pid)
{
    char text[sizeof "4294967295"];
    snprintf(text, sizeof text, "%" PRIu32, pid);
    json_add_text(output, "pid", text);
}

static const char *weight_type_of(const struct profile *profile, uint32_t metric)
{
    const char *unit = profile_string(profile, profile->metrics.items[metric].unit);
    if (strcmp(unit, UNIT_NANOSECONDS) == 0)
        return "tracing-ms";
    return strcmp(unit, UNIT_BYTES) == 0 ? "bytes" : "samples";
}

static void add_sample(struct thread_writer *writer, const struct slice *slice, bool is_time)
{
    struct table *table = &writer->tables[SAMPLES];
    table->kinds[1] = is_time ? CELL_MILLISECONDS : CELL_INTEGER;
    ADD_ROW(table, slice->time_ns, slice->value, stack_row(writer, slice->stack));
}

/* A marker, or a span. */
struct mark {
    int64_t time_ns;
    int64_t end_ns; /* or NONE */
    thread_id thread;
    string_id name;
};

static void add_marker(struct thread_writer *writer, const struct mark *mark)
{
    enum phase phase = mark->end_ns == NONE ? PHASE_INSTANT : PHASE_INTERVAL;
    ADD_ROW(&writer->tables[MARKERS], mark->time_ns, phase, string_row(writer, mark->name),
            mark->end_ns, phase, CATEGORY_OTHER);
}

static void add_thread_header(const struct profile *profile, thread_id id, struct buffer *output)
{
    const struct thread *thread = &profile->threads.items[id];
    const struct process *process = &profile->processes.items[thread->process];
    json_open_object(output, NULL);
    json_add_text(output, "name", thread->name ? profile_string(profile, thread->name) : "thread");
    json_add_text(output, "processName",
                  process->name ? profile_string(profile, process->name) : timeline_title(profile));
    json_add_bool(output, "isMainThread", thread->tid == process->pid);
    add_pid(output, process->pid);
    json_add_integer(output, "tid", thread->tid);
    json_add_text(output, "processType", "default");
    json_add_integer(output, "processStartupTime", 0);
    json_add_null(output, "processShutdownTime");
    json_add_integer(output, "registerTime", 0);
    json_add_null(output, "unregisterTime");
    ADD_WORDS(output, "pausedRanges", NULL);
}

/* Writes the thread out, and releases the writer. */
static void finish_thread(struct thread_writer *writer, thread_id id, const char *weight_type,
                          struct buffer *output)
{
    add_thread_header(writer->profile, id, output);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        add_table(output, &writer->tables[i], i == SAMPLES ? weight_type : NULL);
    json_open_array(output, "stringArray");
    VECTOR_EACH(&writer->strings.entries, entry)
        json_add_text(output, NULL, profile_string(writer->profile, entry->key));
    json_close_array(output);
    json_close_object(output);
    word_map_free(&writer->strings);
    VECTOR_FREE(&writer->path);
}

static int by_thread_and_time(const void *left_marker, const void *right_marker)
{
    const struct mark *left = left_marker;
    const struct mark *right = right_marker;
    return COMPARE(left->thread, right->thread) * 2 + COMPARE(left->time_ns, right->time_ns);
}

/* Notes in `first_threads` the index, plus 1, of each process's main thread, or else its first. */
static void add_threads(const struct profile *profile, const struct timeline *timeline,
                        const char *weight_type, uint32_t *first_threads, struct buffer *output)
{
    VECTOR(struct mark) markers = { 0 };
    VECTOR_EACH(&profile->markers, marker)
        VECTOR_PUSH(&markers, (struct mark){ marker->time_ns, NONE, marker->thread, marker->name });
    for (span_id id = 1; id < profile->spans.count; id++) {
        const struct span *span = &profile->spans.items[id];
        VECTOR_PUSH(&markers, (struct mark){ span->time_ns, spans_end_ns(span), span->thread,
                                             spans_name(profile, span->labels) });
    }
    VECTOR_SORT(&markers, by_thread_and_time);
    size_t slice = 0;
    size_t marker = 0;
    uint32_t written = 0;
    for (thread_id id = 0; id < profile->threads.count; id++) {
        struct thread_writer writer = { .profile = profile };
        memcpy(writer.tables, empty_tables, sizeof empty_tables);
        while (slice < timeline->slices.count && timeline->slices.items[slice].thread == id)
            add_sample(&writer, &timeline->slices.items[slice++], *weight_type == 't');
        while (marker < markers.count && markers.items[marker].thread == id)
            add_marker(&writer, &markers.items[marker++]);
        bool is_needed = !written && id + 1 == profile->threads.count;
        if (!writer.tables[SAMPLES].length && !writer.tables[MARKERS].length && !is_needed)
            continue;
        finish_thread(&writer, id, weight_type, output);
        written++;
        const struct thread *thread = &profile->threads.items[id];
        if (!first_threads[thread->process] ||
            thread->tid == profile->processes.items[thread->process].pid)
            first_threads[thread->process] = written;
    }
    VECTOR_FREE(&markers);
}

static int by_curve_and_time(const void *left_point, const void *right_point)
{
    const struct point *left = left_point;
    const struct point *right = right_point;
    return COMPARE(word_pair(left->process, left->name), word_pair(right->process, right->name)) *
               2 +
           COMPARE(left->time_ns, right->time_ns);
}

/* Curves of bytes become memory tracks, which hold changes and not levels. */
static void add_counters(const struct profile *profile, const uint32_t *first_threads,
                         struct buffer *output)
{
    VECTOR(struct point) points = { 0 };
    VECTOR_EACH(&profile->points, point) {
        if (first_threads[point->process] &&
            !strcmp(profile_string(profile, point->unit), UNIT_BYTES))
            VECTOR_PUSH(&points, *point);
    }
    VECTOR_SORT(&points, by_curve_and_time);
    for (size_t next = 0; next < points.count;) {
        const struct point *first = &points.items[next];
        struct table table = { "samples", { "time", "count" }, { CELL_MILLISECONDS } };
        for (uint64_t level = 0; next < points.count && points.items[next].name == first->name &&
                                 points.items[next].process == first->process;
             level = points.items[next++].value)
            ADD_ROW(&table, points.items[next].time_ns,
                    (int64_t)(points.items[next].value - level));
        json_open_object(output, NULL);
        json_add_text(output, "category", "Memory");
        json_add_text(output, "description", "");
        json_add_text(output, "name", profile_string(profile, first->name));
        add_pid(output, profile->processes.items[first->process].pid);
        json_add_integer(output, "mainThreadIndex", first_threads[first->process] - 1);
        add_table(output, &table, NULL);
        json_close_object(output);
    }
    VECTOR_FREE(&points);
}

static void add_libraries(const struct profile *profile, struct buffer *output)
{
    for (module_id id = 1; id < profile->modules.count; id++) {
        const struct module *module = &profile->modules.items[id];
        const char *const keys[] = { "name", "debugName", "path", "debugPath", "codeId" };
        const string_id texts[] = { module->name, module->name, module->path, module->path,
                                    module->build_id };
        json_open_object(output, NULL);
        json_add_text(output, "arch", "");
        json_add_text(output, "breakpadId", "");
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            json_add_text(output, keys[i], profile_string(profile, texts[i]));
        json_close_object(output);
    }
}

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* The usual time from one sample to the next: the profiler draws each sample that wide. */
static int64_t interval_ns(const struct timeline *timeline)
{
    VECTOR(int64_t) gaps = { 0 };
    for (size_t i = 1; timeline->has_times && i < timeline->slices.count; i++) {
        const struct slice *slice = &timeline->slices.items[i];
        int64_t gap;
        if (slice->is_timed && slice->thread == slice[-1].thread &&
            !__builtin_sub_overflow(slice->time_ns, slice[-1].time_ns, &gap) && gap > 0)
            VECTOR_PUSH(&gaps, gap);
    }
    VECTOR_SORT(&gaps, by_value);
    int64_t median = gaps.count ? gaps.items[gaps.count / 2] : NS_PER_MS;
    VECTOR_FREE(&gaps);
    return median;
}

static void add_categories(const struct profile *profile, struct buffer *output)
{
    static const char *const colors[CATEGORY_COUNT] = {
        [CATEGORY_NATIVE] = "blue",       [CATEGORY_LIBRARY] = "lightblue",
        [CATEGORY_KERNEL] = "orange",     [CATEGORY_INTERPRETED] = "red",
        [CATEGORY_JIT_CODE] = "green",    [CATEGORY_JIT_COMPILING] = "lightgreen",
        [CATEGORY_GC_MARKING] = "purple", [CATEGORY_GC_SWEEPING] = "magenta",
        [CATEGORY_GC_OTHER] = "purple",   [CATEGORY_ALLOCATION] = "yellow",
        [CATEGORY_VM] = "brown",          [CATEGORY_WAITING] = "transparent",
        [CATEGORY_PROFILER] = "lightred",
    };
    json_open_array(output, "categories");
    for (int category = 0; category <= CATEGORY_OTHER; category++) {
        bool is_own = category < CATEGORY_COUNT;
        json_open_object(output, NULL);
        json_add_text(output, "name", is_own ? language_category_name(profile, category) : "Other");
        json_add_text(output, "color", is_own && colors[category] ? colors[category] : "grey");
        ADD_WORDS(output, "subcategories", "Other");
        json_close_object(output);
    }
    json_close_array(output);
}

static void add_marker_schema(struct buffer *output, const char *name)
{
    json_open_object(output, NULL);
    json_add_text(output, "name", name);
    ADD_WORDS(output, "display", "marker-chart", "marker-table", "timeline-overview");
    ADD_WORDS(output, "data", NULL);
    json_close_object(output);
}

static void add_meta(const struct profile *profile, const struct timeline *timeline,
                     struct buffer *output)
{
    json_open_object(output, "meta");
    json_add_integer(output, "version", 28);
    json_add_integer(output, "preprocessedProfileVersion", 48);
    json_add_text(output, "importedFrom", "chiri " CHIRI_VERSION);
    json_add_text(output, "product", timeline_title(profile));
    json_add_decimal(output, "startTime", facts_number(profile, FACT_STARTED, 0));
    json_add_decimal(output, "interval", interval_ns(timeline));
    json_add_integer(output, "processType", 0);
    json_add_integer(output, "stackwalk", 1);
    json_add_bool(output, "symbolicated", true);
    json_add_bool(output, "symbolicationNotSupported", true);
    json_add_bool(output, "sourceCodeIsNotOnSearchfox", true);
    json_open_array(output, "markerSchema");
    add_marker_schema(output, "Mark");
    add_marker_schema(output, "Span");
    json_close_array(output);
    add_categories(profile, output);
    json_close_object(output);
}

void firefox_write(const struct profile *profile, const struct export_options *options,
                   struct buffer *output)
{
    struct timeline timeline = timeline_build(profile, options->metric, true);
    uint32_t *first_threads = memory_allocate(profile->processes.count, sizeof *first_threads);
    json_open_object(output, NULL);
    add_meta(profile, &timeline, output);
    json_open_array(output, "libs");
    add_libraries(profile, output);
    json_close_array(output);
    json_open_array(output, "threads");
    add_threads(profile, &timeline, weight_type_of(profile, options->metric), first_threads,
                output);
    json_close_array(output);
    json_open_array(output, "counters");
    add_counters(profile, first_threads, output);
    json_close_array(output);
    json_close_object(output);
    buffer_add_byte(output, '\n');
    free(first_threads);
    timeline_free(&timeline);
}
