/* jemalloc's heap profiles:
 *
 *     heap_v2/SAMPLING_BYTES
 *       t*: OBJECTS: BYTES [OBJECTS: BYTES]        live, and allocated so far
 *       t0: OBJECTS: BYTES [OBJECTS: BYTES] NAME   the same for each thread
 *     @ ADDRESS...                                 a stack, followed by such rows again
 *     MAPPED_LIBRARIES: */
#include <string.h>

#include "tool/formats/addresses.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

#define MAGIC "heap_v2/"

/* In the order of a row. */
enum { LIVE_OBJECTS, LIVE_BYTES, ALLOCATED_OBJECTS, ALLOCATED_BYTES, COLUMN_COUNT };
enum { MOST_ALLOCATOR_FRAMES = 32 };

struct heap_row {
    bool is_total;
    uint64_t thread;
    uint64_t counts[COLUMN_COUNT];
};

struct jemalloc_reader {
    struct address_reader stacks;
    double sampling_bytes;
    struct word_map threads;      /* of the header, by jemalloc's number */
    struct heap_row total;        /* of the stack that is being read */
    VECTOR(struct heap_row) rows; /* of its threads */
};

static bool take_magic(struct line_reader *lines, char **line)
{
    do
        *line = lines_next(lines);
    while (*line && !**line);
    return *line && text_take(line, MAGIC);
}

bool jemalloc_detect(const struct format_input *input)
{
    struct line_reader lines = import_first_lines(input);
    char *line;
    bool is_found = take_magic(&lines, &line);
    lines_free(&lines);
    return is_found;
}

static bool take_row(char **line, struct heap_row *row)
{
    uint64_t *counts = row->counts;
    row->is_total = text_take(line, "t*");
    return (row->is_total || (text_take(line, "t") && text_take_number(line, 10, &row->thread))) &&
           text_take(line, ":") && text_take_number(line, 10, &counts[LIVE_OBJECTS]) &&
           text_take(line, ":") && text_take_number(line, 10, &counts[LIVE_BYTES]) &&
           text_take(line, "[") && text_take_number(line, 10, &counts[ALLOCATED_OBJECTS]) &&
           text_take(line, ":") && text_take_number(line, 10, &counts[ALLOCATED_BYTES]) &&
           text_take(line, "]");
}

static thread_id thread_of(struct jemalloc_reader *reader, uint64_t number, const char *name)
{
    struct profile *profile = reader->stacks.profile;
    uint64_t *thread = word_map_at(&reader->threads, number);
    if (!*thread) {
        string_id text = *name ? builder_string(profile, name)
                               : builder_format(profile, "t%u", (uint32_t)number);
        *thread = builder_thread(profile, (struct thread){ .tid = (uint32_t)number, .name = text });
    }
    return *thread;
}

static int64_t estimate(const struct jemalloc_reader *reader, const struct heap_row *row,
                        size_t column)
{
    const uint64_t *pair = &row->counts[column & ~(size_t)1];
    return addresses_unsample(row->counts[column], pair[0], pair[1], reader->sampling_bytes);
}

/* The stack gets the estimate from its total, as in jeprof, and its threads share that. */
static void add_column(struct jemalloc_reader *reader, uint32_t sample, uint32_t column)
{
    struct profile *profile = reader->stacks.profile;
    int64_t left = estimate(reader, &reader->total, column);
    double weight_left = 0;
    VECTOR_EACH(&reader->rows, row)
        weight_left += (double)estimate(reader, row, column);
    struct sample shared = profile->samples.items[sample];
    VECTOR_EACH(&reader->rows, row) {
        double weight = (double)estimate(reader, row, column);
        if (weight == 0 || left == INT64_MAX)
            continue;
        int64_t share =
            weight < weight_left ? (int64_t)((double)left * (weight / weight_left)) : left;
        shared.thread = thread_of(reader, row->thread, "");
        builder_add_to_sample(profile, builder_sample(profile, shared), column, share);
        left -= share;
        weight_left -= weight;
    }
    builder_add_to_sample(profile, sample, column, left);
}

static bool end_stack(struct jemalloc_reader *reader, struct error *error)
{
    uint32_t sample;
    if (!reader->total.is_total)
        reader->stacks.addresses.count = 0;
    else if (!addresses_take_sample(&reader->stacks, &sample, error))
        return false;
    else
        for (uint32_t column = 0; column < reader->stacks.profile->metrics.count; column++)
            add_column(reader, sample, column);
    reader->total.is_total = false;
    reader->rows.count = 0;
    return true;
}

/* The rows after an address that cannot be read are skipped with it. */
static bool take_addresses(struct jemalloc_reader *reader, char *line)
{
    for (uint64_t address; text_take_number(&line, 16, &address);)
        VECTOR_PUSH(&reader->stacks.addresses, address - 1);
    return !*line;
}

static bool read_stacks(struct jemalloc_reader *reader, struct line_reader *lines,
                        struct error *error)
{
    enum { IN_HEADER, IN_STACK, IN_DAMAGE } place = IN_HEADER;
    for (char *line; (line = lines_next(lines));) {
        struct heap_row row = { 0 };
        if (!*line)
            continue;
        if (text_take(&line, "@")) {
            if (!end_stack(reader, error))
                return error_prefix(error, "before line %zu", lines->number);
            place = take_addresses(reader, line) ? IN_STACK : IN_DAMAGE;
            if (place == IN_DAMAGE)
                lines_skip(lines);
        } else if (place == IN_DAMAGE || !take_row(&line, &row)) {
            lines_skip(lines);
        } else if (place == IN_HEADER) {
            if (!row.is_total)
                thread_of(reader, row.thread, text_skip_space(line));
        } else if (!row.is_total) {
            VECTOR_PUSH(&reader->rows, row);
        } else if (!reader->total.is_total) {
            reader->total = row;
        } else {
            place = IN_DAMAGE;
            lines_skip(lines);
        }
    }
    return end_stack(reader, error) &&
           import_finish_lines(lines, "a row of a jemalloc profile", reader->stacks.profile, error);
}

/* Where jemalloc is linked in, its functions may have a prefix. */
static bool is_entry_point(const struct profile *profile, const struct function *function)
{
    static const char *const names[] = { "malloc",  "calloc",        "realloc",        "mallocx",
                                         "rallocx", "xallocx",       "posix_memalign", "memalign",
                                         "valloc",  "aligned_alloc", "malloc_default" };
    static const char *const prefixes[] = { "je_",          "_rjem_",         "operator new",
                                            "__rust_alloc", "__rust_realloc", "prof_backtrace" };
    const char *name = profile_string(profile, function->name);
    bool is_entry = strstr(profile_string(profile, profile->modules.items[function->module].name),
                           "libjemalloc");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        is_entry |= strcmp(name, names[i]) == 0;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        is_entry |= strncmp(name, prefixes[i], strlen(prefixes[i])) == 0;
    return is_entry;
}

/* Every stack ends in jemalloc's own frames, whose memory is their caller's. */
static void flag_allocator(struct profile *profile)
{
    bool *is_entry = memory_allocate(profile->functions.count, sizeof *is_entry);
    for (size_t i = 1; i < profile->functions.count; i++)
        is_entry[i] = is_entry_point(profile, &profile->functions.items[i]);
    VECTOR_EACH(&profile->samples, sample) {
        function_id inner[MOST_ALLOCATOR_FRAMES];
        size_t own_count = 0;
        stack_id stack = sample->stack;
        for (size_t i = 0; stack && i < COUNT_OF(inner);
             stack = profile->stacks.items[stack].parent) {
            inner[i++] = profile_leaf(profile, stack)->function;
            own_count = is_entry[inner[i - 1]] ? i : own_count;
        }
        for (size_t i = 0; i < own_count; i++)
            profile->functions.items[inner[i]].flags |= FUNCTION_ALLOCATOR;
    }
    free(is_entry);
}

/* What was allocated so far is counted only under prof_accum. */
static void add_metrics(struct profile *profile, const struct heap_row *totals, uint32_t flags)
{
    builder_metric(profile, "inuse_objects", UNIT_COUNT, flags);
    profile->default_metric = builder_metric(profile, "inuse_space", UNIT_BYTES, flags);
    if (totals->counts[ALLOCATED_OBJECTS]) {
        builder_metric(profile, "alloc_objects", UNIT_COUNT, flags);
        builder_metric(profile, "alloc_space", UNIT_BYTES, flags);
    }
}

static bool read_header(struct line_reader *lines, uint64_t *sampling_bytes,
                        struct heap_row *totals)
{
    char *line;
    if (!take_magic(lines, &line) || !text_take_number(&line, 10, sampling_bytes) || *line)
        return false;
    do
        line = lines_next(lines);
    while (line && !*line);
    return line && take_row(&line, totals) && totals->is_total;
}

bool jemalloc_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    struct line_reader lines = lines_over(input->bytes, input->size);
    uint64_t sampling_bytes = 0;
    struct heap_row totals = { 0 };
    bool is_sound = read_header(&lines, &sampling_bytes, &totals) ||
                    lines_fail(&lines, error, "the jemalloc profile's header is cut or corrupt");
    if (is_sound) {
        struct jemalloc_reader reader = { { profile, import_files(profile, input) },
                                          sampling_bytes > 1 ? (double)sampling_bytes : 0 };
        add_metrics(profile, &totals, sampling_bytes > 1 ? METRIC_ESTIMATED : METRIC_EXACT);
        bool has_map = addresses_split_off_map(&reader.stacks, &lines);
        is_sound = read_stacks(&reader, &lines, error);
        if (!has_map)
            builder_note(profile, NOTE_WARNING,
                         "the file ends early, at line %zu: showing the rows before that, without "
                         "the memory map",
                         lines.number);
        addresses_finish(&reader.stacks);
        flag_allocator(profile);
        word_map_free(&reader.threads);
        VECTOR_FREE(&reader.rows);
    }
    lines_free(&lines);
    return is_sound;
}
