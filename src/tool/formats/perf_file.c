#include "tool/formats/perf_file.h"

#include <inttypes.h>
#include <zstd.h>

#include "common/base/command_line.h"
#include "tool/formats/limits.h"
#include "tool/model/builder.h"
#include "tool/model/facts.h"
#include "tool/util/units.h"

/* The records that perf itself adds to the kernel's. */
enum {
    RECORD_ATTRIBUTES = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

enum {
    FEATURE_BUILD_IDS = 2,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_COUNT = 256,
};

enum { PIPE_HEADER_BYTES = 16, SECTION_BYTES = 16, UPDATE_NAME = 2, BUILD_ID_BYTES = 20 };
enum { BUILD_ID_HAS_SIZE = 1 << 15, EXPANSION_STEP_BYTES = 1 << 20 };

struct scanner {
    struct perf_file *file;
    struct error *error;
    ZSTD_DStream *zstd;
    size_t expanded_scanned;
    bool is_cut;
};

static void add_source(struct perf_file *file, struct cursor attributes, struct cursor ids)
{
    struct perf_source source = { 0 };
    cursor_read(&attributes, &source.attributes,
                LESSER(cursor_left(&attributes), sizeof source.attributes));
    size_t index = VECTOR_PUSH(&file->sources, source);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        *word_map_at(&file->source_of_id, cursor_u64(&ids)) = index;
}

static string_id take_padded_string(struct profile *profile, struct cursor *cursor, uint64_t size)
{
    struct cursor text = cursor_slice(cursor, size);
    return builder_bytes(profile, text.start,
                         strnlen((const char *)text.start, cursor_left(&text)));
}

static string_id take_string(struct profile *profile, struct cursor *cursor)
{
    return take_padded_string(profile, cursor, cursor_u32(cursor));
}

static void read_build_id(struct perf_file *file, uint16_t misc, struct cursor body)
{
    cursor_u32(&body);
    const uint8_t *bytes = cursor_bytes(&body, BUILD_ID_BYTES + 4);
    if (!bytes)
        return;
    struct build_id id = { .size = BUILD_ID_BYTES };
    id.bytes = arena_copy(&file->profile->arena, bytes, BUILD_ID_BYTES);
    if (misc & BUILD_ID_HAS_SIZE)
        id.size = LESSER(bytes[BUILD_ID_BYTES], BUILD_ID_BYTES);
    string_id path = take_padded_string(file->profile, &body, cursor_left(&body));
    *word_map_at(&file->build_ids, path) = VECTOR_PUSH(&file->build_id_list, id);
}

static void read_event_names(struct perf_file *file, struct cursor section)
{
    uint32_t count = cursor_u32(&section);
    uint32_t attributes_size = cursor_u32(&section);
    for (size_t i = 0; i < LESSER(count, file->sources.count); i++) {
        cursor_bytes(&section, attributes_size);
        uint64_t id_count = cursor_u32(&section);
        file->sources.items[i].name = take_string(file->profile, &section);
        cursor_bytes(&section, id_count * sizeof(uint64_t));
    }
}

static void read_command(struct profile *profile, struct cursor section)
{
    struct buffer command = { 0 };
    for (uint32_t left = cursor_u32(&section); left > 0 && cursor_left(&section); left--) {
        struct cursor word = cursor_slice(&section, cursor_u32(&section));
        buffer_add(&command, word.start, strnlen((const char *)word.start, cursor_left(&word)));
        buffer_add_byte(&command, '\0');
    }
    char line[COMMAND_LINE_BYTES];
    command_line_from_proc(line, buffer_string(&command), command.size);
    facts_set_text(profile, FACT_COMMAND, line);
    buffer_free(&command);
}

static void read_architecture(struct perf_file *file, struct cursor section)
{
    const char *name = profile_string(file->profile, take_string(file->profile, &section));
    if (strcmp(name, "x86_64") == 0)
        file->architecture = ARCHITECTURE_X86_64;
    else if (strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0)
        file->architecture = ARCHITECTURE_AARCH64;
    file->is_foreign = *name && file->architecture != ARCHITECTURE_NATIVE;
}

static void read_feature(struct perf_file *file, uint64_t feature, struct cursor section)
{
    if (feature == FEATURE_EVENT_NAMES)
        read_event_names(file, section);
    else if (feature == FEATURE_COMMAND)
        read_command(file->profile, section);
    else if (feature == FEATURE_ARCHITECTURE)
        read_architecture(file, section);
    struct perf_event_header header;
    while (feature == FEATURE_BUILD_IDS && cursor_read(&section, &header, sizeof header))
        read_build_id(file, header.misc, cursor_slice(&section, header.size - sizeof header));
}

static void read_event_update(struct perf_file *file, struct cursor body)
{
    uint64_t kind = cursor_u64(&body);
    const uint64_t *index = word_map_find(&file->source_of_id, cursor_u64(&body));
    if (kind == UPDATE_NAME && index)
        file->sources.items[*index].name =
            take_padded_string(file->profile, &body, cursor_left(&body));
}

/* What a pipe sends as records, because it has no header to hold it. */
static void read_own_record(struct perf_file *file, struct perf_event_header header,
                            struct cursor body)
{
    if (header.type == RECORD_ATTRIBUTES) {
        struct cursor start = body;
        cursor_u32(&start);
        struct cursor attributes = cursor_slice(&body, cursor_u32(&start));
        add_source(file, attributes, body);
    } else if (header.type == RECORD_BUILD_ID) {
        read_build_id(file, header.misc, body);
    } else if (header.type == RECORD_EVENT_UPDATE) {
        read_event_update(file, body);
    } else if (header.type == RECORD_FEATURE) {
        uint64_t feature = cursor_u64(&body);
        read_feature(file, feature, body);
    }
}

/* Steps over one whole record. False, without moving, if it is not all there. */
static bool next_record(struct cursor *records, struct perf_event_header *header,
                        struct cursor *body)
{
    struct cursor rest = *records;
    cursor_read(&rest, header, sizeof *header);
    *body = cursor_slice(&rest, header->size - sizeof *header);
    /* These are followed by data that their header's size leaves out. */
    struct cursor start = *body;
    if (header->type == RECORD_TRACING_DATA)
        cursor_bytes(&rest, align_up(cursor_u32(&start), 8));
    else if (header->type == RECORD_AUXTRACE)
        cursor_bytes(&rest, cursor_u64(&start));
    if (!rest.failed)
        *records = rest;
    return !rest.failed;
}

static bool is_corrupt(struct cursor records)
{
    struct perf_event_header header;
    return cursor_read(&records, &header, sizeof header) && header.size < sizeof header;
}

static void take_record(struct perf_file *file, struct perf_event_header header, struct cursor body,
                        size_t offset)
{
    if (header.type < RECORD_ATTRIBUTES)
        VECTOR_PUSH(&file->records, (struct perf_record){ .offset = offset });
    else
        read_own_record(file, header, body);
}

static bool scan_expanded(struct scanner *scanner)
{
    struct perf_file *file = scanner->file;
    struct cursor records = cursor_over(file->expanded.bytes, file->expanded.size);
    cursor_seek(&records, scanner->expanded_scanned);
    struct perf_event_header header;
    for (struct cursor body; next_record(&records, &header, &body);) {
        take_record(file, header, body, cursor_left(&file->bytes) + scanner->expanded_scanned);
        scanner->expanded_scanned = cursor_offset(&records);
    }
    if (file->expanded.size > LIMIT_FILE_BYTES)
        return error_set(scanner->error,
                         "it decompresses to more than the limit of %zu MiB; record a shorter run",
                         LIMIT_FILE_BYTES >> 20);
    return !is_corrupt(records) || error_set(scanner->error, "a compressed record is corrupt");
}

/* All compressed records together are one stream, which is cut without regard to its records. */
static bool expand(struct scanner *scanner, struct cursor part)
{
    struct buffer *expanded = &scanner->file->expanded;
    if (!scanner->zstd)
        scanner->zstd = ZSTD_createDStream();
    ZSTD_inBuffer input = { part.next, cursor_left(&part), 0 };
    for (bool is_full = true; is_full || input.pos < input.size;) {
        ZSTD_outBuffer output = { buffer_reserve(expanded, EXPANSION_STEP_BYTES),
                                  EXPANSION_STEP_BYTES, 0 };
        size_t status = ZSTD_decompressStream(scanner->zstd, &output, &input);
        if (ZSTD_isError(status))
            return error_set(scanner->error, "the compressed data is corrupt (%s)",
                             ZSTD_getErrorName(status));
        buffer_resize(expanded, expanded->size + output.pos);
        is_full = output.pos == output.size;
        if (!scan_expanded(scanner))
            return false;
    }
    return true;
}

/* `records` counts from the start of the file. */
static bool scan(struct scanner *scanner, struct cursor records)
{
    struct perf_event_header header;
    struct cursor body;
    size_t offset = cursor_offset(&records);
    for (; next_record(&records, &header, &body); offset = cursor_offset(&records)) {
        if (header.type == RECORD_COMPRESSED2)
            body = cursor_slice(&body, cursor_u64(&body));
        if (header.type != RECORD_COMPRESSED && header.type != RECORD_COMPRESSED2)
            take_record(scanner->file, header, body, offset);
        else if (!expand(scanner, body))
            return error_prefix(scanner->error, "at byte %s", units_count((int64_t)offset).text);
    }
    if (is_corrupt(records))
        return error_set(scanner->error, "the record at byte %s is corrupt; record again",
                         units_count((int64_t)offset).text);
    scanner->is_cut |= cursor_left(&records) > 0;
    return true;
}

/* Reads an offset and a size, and gives that part of the file. */
static struct cursor take_section(const struct perf_file *file, struct cursor *header)
{
    struct cursor section = file->bytes;
    cursor_seek(&section, cursor_u64(header));
    section.failed |= header->failed;
    return cursor_slice(&section, cursor_u64(header));
}

/* A section for each bit that is set follows the data. */
static void read_features(struct scanner *scanner, const uint8_t *bits, uint64_t offset)
{
    struct cursor table = scanner->file->bytes;
    cursor_seek(&table, offset);
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(bits[feature / 8] >> feature % 8 & 1))
            continue;
        struct cursor section = take_section(scanner->file, &table);
        scanner->is_cut |= section.failed;
        if (!section.failed)
            read_feature(scanner->file, feature, section);
    }
}

static bool scan_file(struct scanner *scanner, struct cursor header)
{
    struct perf_file *file = scanner->file;
    uint64_t stride = cursor_u64(&header);
    struct cursor attributes = take_section(file, &header);
    uint64_t data_offset = cursor_u64(&header);
    uint64_t data_size = cursor_u64(&header);
    cursor_bytes(&header, SECTION_BYTES);
    const uint8_t *features = cursor_bytes(&header, FEATURE_COUNT / 8);
    struct cursor records = file->bytes;
    if (!features || attributes.failed || stride <= SECTION_BYTES ||
        !cursor_seek(&records, data_offset))
        return error_set(scanner->error,
                         "its header is corrupt, or the file ends early, at byte %s; copy it again",
                         units_count((int64_t)cursor_left(&file->bytes)).text);
    if (features[FEATURE_DIRECTORY / 8] >> FEATURE_DIRECTORY % 8 & 1)
        return error_set(scanner->error, "perf record --threads spread it over a folder; convert "
                                         "it with perf script, and give chiri that text");
    /* Ids are lists in the file, and each counts only once. */
    for (size_t id_bytes = 0; cursor_left(&attributes) >= stride;) {
        struct cursor fields = cursor_slice(&attributes, stride - SECTION_BYTES);
        struct cursor ids = take_section(file, &attributes);
        id_bytes += cursor_left(&ids);
        ids.failed |= id_bytes > cursor_left(&file->bytes);
        add_source(file, fields, ids);
    }
    /* perf writes the size last, so it is 0 when perf was killed. */
    scanner->is_cut = data_size == 0 || data_size > cursor_left(&records);
    if (!scanner->is_cut) {
        records.end = records.next + data_size;
        read_features(scanner, features, data_offset + data_size);
    }
    return scan(scanner, records);
}

static uint64_t word_at(struct cursor body, size_t words_before)
{
    cursor_bytes(&body, words_before * sizeof(uint64_t));
    return cursor_u64(&body);
}

static uint64_t word_from_end(struct cursor body, size_t words_after)
{
    cursor_bytes(&body, cursor_left(&body) - (words_after + 1) * sizeof(uint64_t));
    return cursor_u64(&body);
}

/* A sample's fields are at its start, and other records have a few of them at their end. */
static uint64_t common_field(uint32_t type, struct cursor body, uint64_t fields, uint64_t wanted)
{
    uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    if (wanted == PERF_SAMPLE_IDENTIFIER)
        before = after = 0;
    else if (wanted == PERF_SAMPLE_ID)
        before |= PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    else
        after |= PERF_SAMPLE_ID;
    if (type == PERF_RECORD_SAMPLE)
        return word_at(body, __builtin_popcountll(fields & before));
    return word_from_end(body, __builtin_popcountll(fields & after));
}

const struct perf_source *perf_file_source(const struct perf_file *file, uint32_t type,
                                           struct cursor body)
{
    const struct perf_source *first = file->sources.items;
    uint64_t fields = first->attributes.sample_type;
    uint64_t id_field = fields & PERF_SAMPLE_IDENTIFIER ? PERF_SAMPLE_IDENTIFIER : PERF_SAMPLE_ID;
    if (file->sources.count == 1 || !(fields & id_field) ||
        (type != PERF_RECORD_SAMPLE && !first->attributes.sample_id_all))
        return first;
    uint64_t id = common_field(type, body, fields, id_field);
    const uint64_t *index = word_map_find(&file->source_of_id, id);
    if (index)
        return &first[*index];
    return id ? NULL : first;
}

struct cursor perf_file_body(const struct perf_file *file, struct perf_record record,
                             struct perf_event_header *header)
{
    struct cursor bytes = file->bytes;
    if (record.offset >= cursor_left(&bytes)) {
        record.offset -= cursor_left(&bytes);
        bytes = cursor_over(file->expanded.bytes, file->expanded.size);
    }
    cursor_seek(&bytes, record.offset);
    cursor_read(&bytes, header, sizeof *header);
    return cursor_slice(&bytes, header->size - sizeof *header);
}

static int by_time(const void *left_record, const void *right_record)
{
    const struct perf_record *left = left_record;
    const struct perf_record *right = right_record;
    return COMPARE(left->time_ns, right->time_ns) * 2 + COMPARE(left->offset, right->offset);
}

/* Each processor has a buffer of its own, so a sample may be stored before its mapping. */
static void sort_records(struct perf_file *file)
{
    VECTOR_EACH(&file->records, record) {
        struct perf_event_header header;
        struct cursor body = perf_file_body(file, *record, &header);
        const struct perf_source *source = perf_file_source(file, header.type, body);
        if (source && (source->attributes.sample_type & PERF_SAMPLE_TIME) &&
            (header.type == PERF_RECORD_SAMPLE || source->attributes.sample_id_all))
            record->time_ns =
                common_field(header.type, body, source->attributes.sample_type, PERF_SAMPLE_TIME);
    }
    VECTOR_SORT(&file->records, by_time);
}

bool perf_file_open(struct perf_file *file, const struct format_input *input,
                    struct profile *profile, struct error *error)
{
    *file =
        (struct perf_file){ .profile = profile, .bytes = cursor_over(input->bytes, input->size) };
    if (input->bytes[0] != 'P')
        return error_set(error, "it comes from a big-endian machine; convert it there with perf "
                                "script, and give chiri that text");
    struct scanner scanner = { .file = file, .error = error };
    struct cursor header = file->bytes;
    cursor_u64(&header);
    bool is_pipe = cursor_u64(&header) == PIPE_HEADER_BYTES;
    bool is_sound = is_pipe ? scan(&scanner, header) : scan_file(&scanner, header);
    ZSTD_freeDStream(scanner.zstd);
    if (!is_sound)
        return false;
    struct number_text size = units_count((int64_t)input->size);
    if (!file->sources.count)
        return error_set(error, "it ends early, at byte %s, before any event; record again",
                         size.text);
    if (scanner.is_cut)
        builder_note(profile, NOTE_WARNING,
                     "the file ends early, at byte %s: showing the samples before that; let perf "
                     "record finish, and copy the whole file",
                     size.text);
    sort_records(file);
    return true;
}

void perf_file_close(struct perf_file *file)
{
    VECTOR_FREE(&file->records);
    VECTOR_FREE(&file->build_id_list);
    word_map_free(&file->build_ids);
    word_map_free(&file->source_of_id);
    VECTOR_FREE(&file->sources);
    buffer_free(&file->expanded);
}

struct build_id perf_file_build_id(const struct perf_file *file, const char *path)
{
    const uint64_t *index = word_map_find(&file->build_ids, builder_string(file->profile, path));
    return index ? file->build_id_list.items[*index] : (struct build_id){ 0 };
}

string_id perf_source_name(struct profile *profile, const struct perf_source *source)
{
    static const char *const hardware[] = { "cycles",       "instructions", "cache-references",
                                            "cache-misses", "branches",     "branch-misses" };
    static const char *const software[] = { "cpu-clock", "task-clock", "page-faults",
                                            "context-switches", "cpu-migrations" };
    uint64_t config = source->attributes.config;
    if (source->name)
        return source->name;
    /* The upper half of a hardware event's number is the kind of core. */
    if (source->attributes.type == PERF_TYPE_HARDWARE && (uint32_t)config < COUNT_OF(hardware))
        return builder_string(profile, hardware[(uint32_t)config]);
    if (source->attributes.type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software))
        return builder_string(profile, software[config]);
    return builder_format(profile, "event-%u-0x%" PRIx64, source->attributes.type, config);
}
