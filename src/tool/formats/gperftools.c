/* gperftools' CPU and heap profiles, and Go's in text: stacks of addresses, followed by
 * the process's memory map or by their names. */
#include <inttypes.h>
#include <math.h>

#include "tool/formats/addresses.h"
#include "tool/formats/limits.h"
#include "tool/model/facts.h"
#include "tool/util/text.h"
#include "tool/util/units.h"

/* The CPU file is in the words of the machine that wrote it. */
struct word_cursor {
    struct cursor bytes;
    size_t word_size;
    bool is_big_endian;
};

static uint64_t next_word(struct word_cursor *words)
{
    uint64_t word = cursor_unsigned(&words->bytes, words->word_size);
    return words->is_big_endian ? __builtin_bswap64(word) >> (64 - 8 * words->word_size) : word;
}

/* The header is 0, 3, 0, the period in microseconds, 0. Leaves `words` at the period. */
static bool open_words(const struct format_input *input, struct word_cursor *words)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        *words = (struct word_cursor){ cursor_over(input->bytes, input->size), variant < 2 ? 8 : 4,
                                       variant % 2 };
        uint64_t count = next_word(words);
        uint64_t length = next_word(words);
        if (count == 0 && length == 3 && next_word(words) == 0)
            return true;
    }
    return false;
}

bool gperftools_cpu_detect(const struct format_input *input)
{
    struct word_cursor words;
    return open_words(input, &words);
}

/* Each record is a count, a depth and that many addresses; the last is 0, 1, 0. Steps over one, and
 * leaves `stack` at its addresses. False at the last, and when the file ends. */
static bool next_record(struct word_cursor *words, uint64_t *count, struct word_cursor *stack)
{
    *count = next_word(words);
    uint64_t depth = next_word(words);
    *stack = *words;
    stack->bytes = cursor_slice(&words->bytes, LESSER(depth, UINT32_MAX) * words->word_size);
    return !words->bytes.failed && (*count != 0 || depth != 1);
}

static bool read_cpu_records(struct address_reader *reader, struct word_cursor words,
                             int64_t period_ns, struct error *error)
{
    uint64_t count;
    for (struct word_cursor stack; next_record(&words, &count, &stack);) {
        uint64_t leaf = 0;
        for (size_t i = 0; cursor_left(&stack.bytes) && i <= LIMIT_STACK_DEPTH + 1; i++) {
            uint64_t address = next_word(&stack);
            leaf = i == 0 ? address : leaf;
            /* The profiler may list the interrupted address twice: from the signal, and unwound. */
            if (i != 1 || address != leaf)
                VECTOR_PUSH(&reader->addresses, address - (i > 0));
        }
        uint32_t sample;
        int64_t time_ns;
        if (!addresses_take_sample(reader, &sample, error) ||
            (__builtin_mul_overflow(count, period_ns, &time_ns) &&
             !error_set(error, "a count is too large; the file is corrupt")))
            return error_prefix(error, "before byte %s",
                                units_count(cursor_offset(&words.bytes)).text);
        builder_add_to_sample(reader->profile, sample, 0, time_ns);
        builder_add_to_sample(reader->profile, sample, 1, (int64_t)count);
    }
    return true;
}

bool gperftools_cpu_read(const struct format_input *input, struct profile *profile,
                         struct error *error)
{
    struct word_cursor words;
    open_words(input, &words);
    uint64_t period_us = next_word(&words);
    next_word(&words);
    if (words.bytes.failed)
        return error_set(error, "it ends early, at byte %zu, inside the header", input->size);
    if (period_us == 0 || period_us > INT32_MAX)
        return error_set(error, "the period at byte %zu is corrupt", 3 * words.word_size);
    struct word_cursor rest = words;
    uint64_t count;
    uint64_t total = 0;
    for (struct word_cursor stack; next_record(&rest, &count, &stack);)
        total += count;
    if (rest.bytes.failed)
        builder_note(profile, NOTE_WARNING,
                     "the file ends early, at byte %s: showing the %s samples before that, without "
                     "the memory map; gperftools finishes it only when the program exits normally",
                     units_count((int64_t)input->size).text, units_count((int64_t)total).text);
    builder_metric(profile, "cpu", UNIT_NANOSECONDS, 0);
    builder_metric(profile, "samples", UNIT_COUNT, 0);
    facts_set_number(profile, FACT_ASKED_RATE, UNIT_COUNT, llround(1e6 / (double)period_us));
    struct address_reader reader = { profile, import_files(profile, input) };
    addresses_read_map(&reader, (const char *)rest.bytes.next, cursor_left(&rest.bytes));
    bool is_sound = read_cpu_records(&reader, words, (int64_t)period_us * NS_PER_US, error);
    addresses_finish(&reader);
    return is_sound;
}

struct heap_row {
    uint64_t objects;
    uint64_t bytes;
    uint64_t allocated_objects;
    uint64_t allocated_bytes;
};

struct heap_header {
    struct heap_row totals;
    double sampling_bytes; /* 0: every allocation was counted */
    bool has_allocated;
    bool has_memory_map; /* as every file of its kind does */
};

/* "OBJECTS: BYTES [OBJECTS: BYTES] @" */
static bool take_row(char **line, struct heap_row *row)
{
    return text_take_number(line, 10, &row->objects) && text_take(line, ":") &&
           text_take_number(line, 10, &row->bytes) && text_take(line, "[") &&
           text_take_number(line, 10, &row->allocated_objects) && text_take(line, ":") &&
           text_take_number(line, 10, &row->allocated_bytes) && text_take(line, "]") &&
           text_take(line, "@");
}

/* What follows "heap profile:", or NULL. */
static char *find_heap_header(struct line_reader *lines)
{
    for (char *line; lines->number < 32 && (line = lines_next(lines));) {
        if (text_take(&line, "heap profile:"))
            return line;
    }
    return NULL;
}

bool gperftools_heap_detect(const struct format_input *input)
{
    struct line_reader lines = import_first_lines(input);
    bool is_found = find_heap_header(&lines);
    lines_free(&lines);
    return is_found;
}

static bool parse_heap_header(char *line, struct heap_header *header)
{
    struct heap_row *totals = &header->totals;
    if (!line || !take_row(&line, totals))
        return false;
    uint64_t rate = 0;
    header->has_memory_map = text_take(&line, "heapprofile");
    bool is_doubled = text_take(&line, "heap/");
    if (is_doubled || text_take(&line, "heap_v2/") || text_take(&line, "heapz_v2/"))
        text_take_number(&line, 10, &rate);
    rate >>= is_doubled;
    header->sampling_bytes = rate > 1 ? (double)rate : 0;
    header->has_allocated =
        header->has_memory_map ||
        (totals->allocated_objects && totals->allocated_objects != totals->objects) ||
        (totals->allocated_bytes && totals->allocated_bytes != totals->bytes);
    return true;
}

static void add_unsampled(struct profile *profile, uint32_t sample, uint32_t metric,
                          uint64_t objects, uint64_t bytes, double sampling_bytes)
{
    builder_add_to_sample(profile, sample, metric,
                          addresses_unsample(objects, objects, bytes, sampling_bytes));
    builder_add_to_sample(profile, sample, metric + 1,
                          addresses_unsample(bytes, objects, bytes, sampling_bytes));
}

/* As pprof does, charge the callers. The operator is on the stack where it is built on malloc. */
static void flag_operators(struct profile *profile)
{
    static const char prefix[] = "operator new";
    VECTOR_EACH(&profile->functions, function) {
        if (strncmp(profile_string(profile, function->name), prefix, strlen(prefix)) == 0)
            function->flags |= FUNCTION_ALLOCATOR;
    }
}

/* Go follows a row with its frames from the leaf, as "#\tADDRESS\tNAME+OFFSET\tFILE:LINE". Those of
 * its allocator are left out. 0 for another line. */
static frame_id parse_go_frame(struct address_reader *reader, char *line)
{
    struct profile *profile = reader->profile;
    uint64_t address;
    if (!text_take(&line, "#") || strncmp(text_skip_space(line), "0x", 2) != 0 ||
        !text_take_number(&line, 16, &address) || !address)
        return 0;
    char *name = text_skip_space(line);
    char *offset = strstr(name, "+0x");
    if (!offset)
        return *name ? 0 : import_unnamed_frame(&reader->files, NULL, address, false);
    struct function function = { .name = builder_bytes(profile, name, offset - name) };
    struct frame frame = { 0 };
    char *path = text_skip_space(offset + strcspn(offset, " \t"));
    char *colon = strrchr(path, ':');
    if (colon) {
        function.file = frame.file = builder_bytes(profile, path, colon - path);
        frame.line = (uint32_t)strtoul(colon + 1, NULL, 10);
    }
    return import_frame(profile, function, frame);
}

/* By the names that follow the row, if any do, and else by its addresses. */
static bool take_row_sample(struct address_reader *reader, struct line_reader *lines,
                            uint32_t *sample, struct error *error)
{
    VECTOR(frame_id) frames = { 0 };
    for (char *line; (line = lines_peek(lines)) && frames.count <= LIMIT_STACK_DEPTH;) {
        frame_id frame = parse_go_frame(reader, line);
        if (!frame && *line && *line != '#')
            break;
        if (frame)
            VECTOR_PUSH(&frames, frame);
        lines_next(lines);
    }
    if (!frames.count)
        return addresses_take_sample(reader, sample, error);
    reader->addresses.count = 0;
    stack_id stack = 0;
    bool is_sound = true;
    while (is_sound && frames.count)
        is_sound = import_push(reader->profile, &stack, frames.items[--frames.count], error);
    VECTOR_FREE(&frames);
    *sample = import_sample(reader->profile, (struct sample){ .stack = stack });
    return is_sound;
}

static bool read_heap_rows(struct address_reader *reader, struct line_reader *lines,
                           const struct heap_header *header, struct error *error)
{
    struct profile *profile = reader->profile;
    for (char *line; (line = lines_next(lines));) {
        struct heap_row row;
        line = text_skip_space(line);
        if (!*line || *line == '#')
            continue;
        bool is_row = take_row(&line, &row);
        for (uint64_t address; is_row && text_take_number(&line, 16, &address);)
            VECTOR_PUSH(&reader->addresses, address - 1);
        if (!is_row || *line) {
            reader->addresses.count = 0;
            lines_skip(lines);
            continue;
        }
        uint32_t sample;
        if (!take_row_sample(reader, lines, &sample, error))
            return error_prefix(error, "line %zu", lines->number);
        add_unsampled(profile, sample, profile->metrics.count - 2, row.objects, row.bytes,
                      header->sampling_bytes);
        if (header->has_allocated)
            add_unsampled(profile, sample, 0, row.allocated_objects, row.allocated_bytes,
                          header->sampling_bytes);
    }
    return import_finish_lines(lines, "a row of a heap profile", profile, error);
}

static void add_heap_metrics(struct profile *profile, const struct heap_header *header)
{
    uint32_t flags = header->sampling_bytes ? METRIC_ESTIMATED : METRIC_EXACT;
    if (header->has_allocated) {
        builder_metric(profile, "alloc_objects", UNIT_COUNT, flags);
        builder_metric(profile, "alloc_space", UNIT_BYTES, flags);
    }
    builder_metric(profile, header->has_allocated ? "inuse_objects" : "objects", UNIT_COUNT, flags);
    profile->default_metric =
        builder_metric(profile, header->has_allocated ? "inuse_space" : "space", UNIT_BYTES, flags);
}

bool gperftools_heap_read(const struct format_input *input, struct profile *profile,
                          struct error *error)
{
    struct line_reader lines = lines_over(input->bytes, input->size);
    struct heap_header header = { 0 };
    bool is_sound = parse_heap_header(find_heap_header(&lines), &header) ||
                    lines_fail(&lines, error, "the heap profile's header is cut or corrupt");
    if (is_sound) {
        struct address_reader reader = { profile, import_files(profile, input) };
        bool is_cut = !addresses_split_off_map(&reader, &lines) && header.has_memory_map;
        add_heap_metrics(profile, &header);
        is_sound = read_heap_rows(&reader, &lines, &header, error);
        if (is_cut)
            builder_note(profile, NOTE_WARNING,
                         "the file ends early, at line %zu: showing the rows before that, without "
                         "the memory map",
                         lines.number);
        addresses_finish(&reader);
        flag_operators(profile);
    }
    lines_free(&lines);
    return is_sound;
}

/* Go's other profiles in text: counts of goroutines or threads, and time spent blocked. */
static const struct go_kind {
    const char *header;
    const char *count_metric;
    bool has_delay;
} go_kinds[] = {
    { "goroutine profile: total", "goroutines" },
    { "threadcreate profile: total", "threads" },
    { "--- contention:", "contentions", true },
    { "--- mutex:", "contentions", true },
};

static const struct go_kind *take_go_header(struct line_reader *lines)
{
    char *line = lines_next(lines);
    for (size_t i = 0; line && i < COUNT_OF(go_kinds); i++) {
        if (text_take(&line, go_kinds[i].header))
            return &go_kinds[i];
    }
    return NULL;
}

bool go_text_detect(const struct format_input *input)
{
    struct line_reader lines = import_first_lines(input);
    bool is_found = take_go_header(&lines);
    lines_free(&lines);
    return is_found;
}

/* Each is "COUNT @ ADDRESSES", or "CYCLES COUNT @ ADDRESSES" where `cycle_ns` is not 0. */
static bool read_go_rows(struct address_reader *reader, struct line_reader *lines, double cycle_ns,
                         struct error *error)
{
    struct profile *profile = reader->profile;
    double carried = 0;
    for (char *line; (line = lines_next(lines));) {
        uint64_t cycles = 0;
        uint64_t count;
        if (!*line || *line == '#')
            continue;
        if (text_take(&line, "sampling period=")) {
            if (text_take_number(&line, 10, &count) && count > 1)
                builder_note(profile, NOTE_WARNING,
                             "one event in %" PRIu64 " was sampled, and older releases of Go do "
                             "not scale this text up; the binary form, without debug=1, is scaled",
                             count);
            continue;
        }
        if ((cycle_ns && !text_take_number(&line, 10, &cycles)) ||
            !text_take_number(&line, 10, &count) || !text_take(&line, "@")) {
            lines_skip(lines);
            continue;
        }
        for (uint64_t address; text_take_number(&line, 16, &address) && address;)
            VECTOR_PUSH(&reader->addresses, address - 1);
        uint32_t sample;
        if (!take_row_sample(reader, lines, &sample, error))
            return error_prefix(error, "line %zu", lines->number);
        builder_add_to_sample(profile, sample, 0, (int64_t)LESSER(count, INT64_MAX));
        if (cycle_ns)
            builder_add_to_sample(profile, sample, 1,
                                  import_round((double)cycles * cycle_ns, &carried));
    }
    return import_finish_lines(lines, "a row of a Go profile", profile, error);
}

bool go_text_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    struct line_reader lines = lines_over(input->bytes, input->size);
    const struct go_kind *kind = take_go_header(&lines);
    builder_metric(profile, kind->count_metric, UNIT_COUNT, 0);
    uint64_t hertz = 0;
    bool is_sound = true;
    if (kind->has_delay) {
        profile->default_metric = builder_metric(profile, "delay", UNIT_NANOSECONDS, 0);
        char *line = lines_next(&lines);
        is_sound =
            (line && text_take(&line, "cycles/second=") && text_take_number(&line, 10, &hertz) &&
             hertz) ||
            lines_fail(&lines, error, "the Go profile's cycles/second is missing or corrupt");
    }
    if (is_sound) {
        struct address_reader reader = { profile, import_files(profile, input) };
        addresses_read_map(&reader, "", 0);
        is_sound = read_go_rows(&reader, &lines, hertz ? NS_PER_SECOND / (double)hertz : 0, error);
        addresses_finish(&reader);
    }
    lines_free(&lines);
    return is_sound;
}
