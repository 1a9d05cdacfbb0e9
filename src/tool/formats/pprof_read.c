/* pprof's protocol buffer. Its parts refer to each other and come in any order, so the file is
 * read once for each kind of part. */
#include <inttypes.h>

#include "tool/formats/import.h"
#include "tool/formats/limits.h"
#include "tool/formats/pprof.h"
#include "tool/model/facts.h"
#include "tool/process/address_space.h"
#include "tool/util/text.h"
#include "tool/util/units.h"

enum { MOST_NUMBERS = 16, MOST_BUILD_ID_BYTES = 64 };

struct field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;
    struct cursor bytes;
};

struct pprof_mapping {
    struct mapping mapping;
    module_id module;
};

struct pprof_reader {
    struct profile *profile;
    struct cursor file;
    struct error *error;
    bool has_failed;
    struct mapped_files files;
    VECTOR(string_id) strings;
    VECTOR(int64_t) factors; /* by metric */
    VECTOR(struct pprof_mapping) mappings;
    VECTOR(struct function) functions;
    VECTOR(frame_id) frames;        /* of all locations, each from the outside in */
    struct word_map mapping_index;  /* by the file's ids */
    struct word_map function_index; /* likewise */
    struct word_map locations;      /* likewise, to (first frame, count) */
    struct word_map home_files;     /* (name, first line) to the file in which it was first seen */
    struct word_map stacks;         /* by the hash of their locations */
    VECTOR(uint64_t) numbers;       /* a sample's locations, or its values */
};

static bool next_field(struct cursor *message, struct field *field)
{
    if (!cursor_left(message))
        return false;
    uint64_t key = cursor_uleb(message);
    *field = (struct field){ .number = key >> 3, .type = key & 7, .bytes = cursor_over(NULL, 0) };
    if (field->type == WIRE_VARINT)
        field->value = cursor_uleb(message);
    else if (field->type == WIRE_BYTES)
        field->bytes = cursor_slice(message, cursor_uleb(message));
    else if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
        field->value = cursor_unsigned(message, field->type == WIRE_FIXED64 ? 8 : 4);
    else
        message->failed = true;
    message->failed |= field->number == 0;
    return !message->failed;
}

static bool is_profile_field(const struct field *field)
{
    bool is_message = field->number <= PPROF_STRING || field->number == PPROF_PERIOD_TYPE;
    return field->number < PPROF_FIELD_COUNT &&
           (field->number == PPROF_COMMENT ||
            field->type == (is_message ? WIRE_BYTES : WIRE_VARINT));
}

/* There is no signature. Text never has the bytes below a tab with which numbers are written. */
bool pprof_detect(const struct format_input *input)
{
    struct cursor file = cursor_over(input->bytes, input->size);
    size_t count = 0;
    for (struct field field; count < 64 && next_field(&file, &field); count++) {
        if (!is_profile_field(&field))
            return count >= 8;
    }
    bool is_binary = false;
    for (size_t i = 0; i < cursor_offset(&file); i++)
        is_binary |= file.start[i] < '\t';
    return count >= 2 && is_binary;
}

static void fail(struct pprof_reader *reader, const char *cause)
{
    if (!reader->has_failed)
        error_set(reader->error, "%s; the file is cut or corrupt", cause);
    reader->has_failed = true;
}

/* The numeric fields of a message, by their numbers. */
static void read_numbers(struct pprof_reader *reader, struct cursor message,
                         uint64_t numbers[MOST_NUMBERS])
{
    memset(numbers, 0, MOST_NUMBERS * sizeof *numbers);
    for (struct field field; next_field(&message, &field);) {
        if (field.number < MOST_NUMBERS)
            numbers[field.number] = field.value;
    }
    if (message.failed)
        fail(reader, "a field is malformed");
}

static string_id string_at(struct pprof_reader *reader, uint64_t index)
{
    if (index < reader->strings.count)
        return reader->strings.items[index];
    fail(reader, "a string is not in the table");
    return 0;
}

static const char *text_at(struct pprof_reader *reader, uint64_t index)
{
    return profile_string(reader->profile, string_at(reader, index));
}

static void read_string(struct pprof_reader *reader, struct cursor text)
{
    VECTOR_PUSH(&reader->strings, builder_bytes(reader->profile, text.start, cursor_left(&text)));
}

static void read_sample_type(struct pprof_reader *reader, struct cursor message)
{
    struct profile *profile = reader->profile;
    uint64_t numbers[MOST_NUMBERS];
    read_numbers(reader, message, numbers);
    if (profile->metrics.count == PROFILE_MAX_METRICS) {
        reader->has_failed = true;
        error_set(reader->error, "there are more metrics than the limit of %d",
                  PROFILE_MAX_METRICS);
        return;
    }
    int64_t factor;
    const char *unit = import_unit(text_at(reader, numbers[VALUE_TYPE_UNIT]), &factor);
    const char *name = text_at(reader, numbers[VALUE_TYPE_NAME]);
    name = profile_string(profile, import_metric_name(profile, *name ? name : "value"));
    bool counts_calls = strcmp(name, "calls") == 0;
    builder_metric(profile, name, unit, counts_calls ? METRIC_COUNTS_CALLS : 0);
    VECTOR_PUSH(&reader->factors, factor);
}

static struct build_id parse_build_id(const char *text, uint8_t bytes[MOST_BUILD_ID_BYTES])
{
    size_t length = strlen(text);
    if (length % 2 || length / 2 > MOST_BUILD_ID_BYTES || text[strspn(text, "0123456789abcdef")])
        return (struct build_id){ 0 };
    for (size_t i = 0; i < length / 2; i++)
        bytes[i] = strtoul((char[]){ text[2 * i], text[2 * i + 1], '\0' }, NULL, 16);
    return (struct build_id){ bytes, length / 2 };
}

static void read_mapping(struct pprof_reader *reader, struct cursor message)
{
    uint64_t numbers[MOST_NUMBERS];
    uint8_t bytes[MOST_BUILD_ID_BYTES];
    read_numbers(reader, message, numbers);
    const char *path = text_at(reader, numbers[MAPPING_FILE]);
    const char *build_id = text_at(reader, numbers[MAPPING_BUILD_ID]);
    struct pprof_mapping item = {
        .mapping = { numbers[MAPPING_START], numbers[MAPPING_LIMIT], numbers[MAPPING_OFFSET],
                     mapped_files_get(&reader->files, path, parse_build_id(build_id, bytes), 0) },
        .module = import_module(reader->profile, path, build_id),
    };
    if (!item.mapping.start && !item.mapping.offset)
        item.mapping.offset = MAPPING_OFFSET_UNKNOWN;
    *word_map_at(&reader->mapping_index, numbers[MAPPING_ID]) =
        VECTOR_PUSH(&reader->mappings, item);
}

static uint32_t line_number(uint64_t number)
{
    return number <= UINT32_MAX ? number : 0;
}

static void read_function(struct pprof_reader *reader, struct cursor message)
{
    uint64_t numbers[MOST_NUMBERS];
    read_numbers(reader, message, numbers);
    string_id name = string_at(reader, numbers[FUNCTION_NAME]);
    string_id symbol = string_at(reader, numbers[FUNCTION_SYMBOL]);
    struct function function = import_function_named(reader->profile, name ? name : symbol);
    if (!function.symbol && symbol != function.name)
        function.symbol = symbol;
    function.file = string_at(reader, numbers[FUNCTION_FILE]);
    function.first_line = line_number(numbers[FUNCTION_FIRST_LINE]);
    *word_map_at(&reader->function_index, numbers[FUNCTION_ID]) =
        VECTOR_PUSH(&reader->functions, function);
}

static void read_line(struct pprof_reader *reader, struct cursor message, module_id module,
                      struct frame frame)
{
    uint64_t numbers[MOST_NUMBERS];
    read_numbers(reader, message, numbers);
    const uint64_t *index = word_map_find(&reader->function_index, numbers[LINE_FUNCTION]);
    if (!index && numbers[LINE_FUNCTION])
        fail(reader, "a line names a function that is not there");
    struct function function = index ? reader->functions.items[*index] : (struct function){ 0 };
    frame.file = function.file;
    frame.line = line_number(numbers[LINE_NUMBER]);
    /* A function whose lines are in several files is listed once for each. */
    uint64_t *home =
        word_map_at(&reader->home_files, word_pair(function.name, function.first_line));
    function.file = *home = *home ? *home : function.file;
    function.module = module;
    VECTOR_PUSH(&reader->frames, import_frame(reader->profile, function, frame));
}

static void add_unsymbolized(struct pprof_reader *reader, const struct mapping *mapping,
                             uint64_t address)
{
    struct frame_list frames = mapping_frames(&reader->files, mapping, address);
    for (size_t i = 0; i < frames.count; i++)
        VECTOR_PUSH(&reader->frames, frames.items[i]);
    if (!frames.count)
        VECTOR_PUSH(&reader->frames,
                    import_unnamed_frame(&reader->files, mapping->file, address, false));
}

static void read_location(struct pprof_reader *reader, struct cursor message)
{
    uint64_t numbers[MOST_NUMBERS];
    read_numbers(reader, message, numbers);
    const uint64_t *index = word_map_find(&reader->mapping_index, numbers[LOCATION_MAPPING]);
    const struct pprof_mapping *item =
        &reader->mappings.items[index ? *index : reader->mappings.count - 1];
    struct cursor lines[LIMIT_INLINED_DEPTH];
    size_t count = 0;
    for (struct field field; next_field(&message, &field) && !reader->has_failed;) {
        if (field.number == LOCATION_LINE && count == LIMIT_INLINED_DEPTH)
            fail(reader, "a location has more than the limit of 1,000 inlined calls");
        else if (field.number == LOCATION_LINE)
            lines[count++] = field.bytes;
    }
    size_t first = reader->frames.count;
    /* Without the ELF file, an address is known in its terms only if the mapping moves nothing. */
    uint64_t address =
        item->mapping.offset == MAPPING_OFFSET_UNKNOWN ? numbers[LOCATION_ADDRESS] : 0;
    for (size_t i = count; i-- > 0;)
        read_line(reader, lines[i], item->module,
                  (struct frame){ .address = address, .is_inlined = i + 1 < count });
    if (!count)
        add_unsymbolized(reader, &item->mapping, numbers[LOCATION_ADDRESS]);
    *word_map_at(&reader->locations, numbers[LOCATION_ID]) =
        word_pair(first, reader->frames.count - first);
}

/* A repeated number may be packed or not. */
static void gather(struct pprof_reader *reader, struct cursor message, uint64_t wanted)
{
    reader->numbers.count = 0;
    for (struct field field; next_field(&message, &field);) {
        if (field.number != wanted)
            continue;
        if (field.type != WIRE_BYTES)
            VECTOR_PUSH(&reader->numbers, field.value);
        while (cursor_left(&field.bytes) && reader->numbers.count <= LIMIT_STACK_DEPTH)
            VECTOR_PUSH(&reader->numbers, cursor_uleb(&field.bytes));
        message.failed |= field.bytes.failed;
    }
    if (message.failed)
        fail(reader, "a sample is malformed");
}

static void read_labels(struct pprof_reader *reader, struct cursor message, struct sample *sample)
{
    struct profile *profile = reader->profile;
    struct thread thread = { 0 };
    struct process process = { 0 };
    for (struct field field; next_field(&message, &field);) {
        if (field.number != SAMPLE_LABEL)
            continue;
        uint64_t numbers[MOST_NUMBERS];
        read_numbers(reader, field.bytes, numbers);
        const char *key = text_at(reader, numbers[LABEL_KEY]);
        string_id text = string_at(reader, numbers[LABEL_TEXT]);
        int64_t number = (int64_t)numbers[LABEL_NUMBER];
        if (text && strcmp(key, PPROF_THREAD_NAME) == 0)
            thread.name = text;
        else if (text && strcmp(key, PPROF_PROCESS_NAME) == 0)
            process.name = text;
        else if (!text && strcmp(key, PPROF_THREAD_ID) == 0)
            thread.tid = number;
        else if (!text && strcmp(key, PPROF_PROCESS_ID) == 0)
            process.pid = number;
        else if (*key)
            sample->labels =
                builder_labels(profile, sample->labels, string_at(reader, numbers[LABEL_KEY]),
                               text ? text : builder_format(profile, "%" PRId64, number));
    }
    thread.process = builder_process(profile, process);
    sample->thread = builder_thread(profile, thread);
}

/* Writers need not merge samples, so a stack may come many times. */
static stack_id read_stack(struct pprof_reader *reader, struct cursor message)
{
    gather(reader, message, SAMPLE_LOCATION);
    uint64_t hash = hash_bytes(reader->numbers.items, reader->numbers.count * sizeof(uint64_t));
    uint64_t *known = word_map_at(&reader->stacks, hash);
    stack_id stack = *known;
    while (!*known && reader->numbers.count && !reader->has_failed) {
        const uint64_t *place =
            word_map_find(&reader->locations, reader->numbers.items[--reader->numbers.count]);
        if (place)
            reader->has_failed =
                !import_push_all(reader->profile, &stack, reader->frames.items + (*place >> 32),
                                 (uint32_t)*place, reader->error);
        else
            fail(reader, "a sample names a location that is not there");
    }
    return *known = stack;
}

static void read_sample(struct pprof_reader *reader, struct cursor message)
{
    struct profile *profile = reader->profile;
    struct sample sample = { .stack = read_stack(reader, message) };
    read_labels(reader, message, &sample);
    gather(reader, message, SAMPLE_VALUE);
    if (reader->numbers.count != profile->metrics.count)
        fail(reader, "a sample has not one value for each metric");
    uint32_t index = import_sample(profile, sample);
    for (size_t i = 0; !reader->has_failed && i < profile->metrics.count; i++) {
        int64_t value;
        if (__builtin_mul_overflow((int64_t)reader->numbers.items[i], reader->factors.items[i],
                                   &value))
            value = INT64_MAX;
        builder_add_to_sample(profile, index, i, value);
    }
}

static void read_each(struct pprof_reader *reader, enum pprof_profile_field wanted,
                      void (*read)(struct pprof_reader *, struct cursor))
{
    struct cursor file = reader->file;
    for (size_t place = 0; !reader->has_failed && cursor_left(&file);
         place = cursor_offset(&file)) {
        struct field field;
        if (!next_field(&file, &field))
            fail(reader, "a field is malformed, or runs past the end");
        else if (field.number == wanted)
            read(reader, field.bytes);
        if (reader->has_failed)
            error_prefix(reader->error, "at byte %s", units_count((int64_t)place).text);
    }
}

static void read_facts(struct pprof_reader *reader)
{
    struct profile *profile = reader->profile;
    uint64_t numbers[MOST_NUMBERS];
    read_numbers(reader, reader->file, numbers);
    int chosen = profile_find_metric(profile, text_at(reader, numbers[PPROF_DEFAULT_SAMPLE_TYPE]));
    profile->default_metric = chosen >= 0 ? (size_t)chosen : profile->metrics.count - 1;
    if ((int64_t)numbers[PPROF_TIME_NANOS] > 0)
        facts_set_number(profile, FACT_STARTED, UNIT_NANOSECONDS,
                         (int64_t)numbers[PPROF_TIME_NANOS]);
    if ((int64_t)numbers[PPROF_DURATION_NANOS] > 0)
        facts_set_number(profile, FACT_WALL, UNIT_NANOSECONDS,
                         (int64_t)numbers[PPROF_DURATION_NANOS]);
    if (numbers[PPROF_DROP_FRAMES])
        builder_note(
            profile, NOTE_HINT,
            "the file asks pprof to hide some frames; chiri shows them, unless --hide is given");
}

/* The last mapping is for the locations that name none. */
static void add_default_mapping(struct pprof_reader *reader)
{
    struct pprof_mapping item = { .mapping = { 0, UINT64_MAX, MAPPING_OFFSET_UNKNOWN } };
    if (!reader->mappings.count)
        item.mapping.file = mapped_files_get(&reader->files, "", (struct build_id){ 0 }, 0);
    VECTOR_PUSH(&reader->mappings, item);
    mapped_files_apply_binary(&reader->files);
}

bool pprof_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    struct pprof_reader reader = { .profile = profile,
                                   .file = cursor_over(input->bytes, input->size),
                                   .error = error,
                                   .files = import_files(profile, input) };
    read_each(&reader, PPROF_STRING, read_string);
    read_each(&reader, PPROF_SAMPLE_TYPE, read_sample_type);
    if (!profile->metrics.count)
        fail(&reader, "there is no sample type");
    read_each(&reader, PPROF_MAPPING, read_mapping);
    add_default_mapping(&reader);
    read_each(&reader, PPROF_FUNCTION, read_function);
    read_each(&reader, PPROF_LOCATION, read_location);
    read_each(&reader, PPROF_SAMPLE, read_sample);
    if (!reader.has_failed)
        read_facts(&reader);
    mapped_files_finish(&reader.files);
    VECTOR_FREE(&reader.numbers);
    word_map_free(&reader.stacks);
    word_map_free(&reader.home_files);
    word_map_free(&reader.locations);
    word_map_free(&reader.function_index);
    word_map_free(&reader.mapping_index);
    VECTOR_FREE(&reader.frames);
    VECTOR_FREE(&reader.functions);
    VECTOR_FREE(&reader.mappings);
    VECTOR_FREE(&reader.factors);
    VECTOR_FREE(&reader.strings);
    return !reader.has_failed;
}
