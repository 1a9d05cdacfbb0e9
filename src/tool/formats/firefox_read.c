/* The Firefox Profiler's files, which samply and Vernier write too. In the processed format a table
 * is an object of columns, in each thread or shared by all. In Gecko's, which Firefox itself and
 * perf's script write, a table is a schema and rows, and a frame is one string. */
#include <math.h>
#include <string.h>

#include "tool/formats/import.h"
#include "tool/formats/json.h"
#include "tool/util/units.h"

/* Where a table has a column of flags, these bits say which of a row's cells hold a value. */
enum { FRAME_IS_INLINED = 1, FRAME_HAS_LIBRARY = 2, FRAME_HAS_LINE = 16 };
enum { FUNCTION_HAS_RESOURCE = 4, FUNCTION_HAS_SOURCE = 8, FUNCTION_HAS_LINE = 16 };

struct firefox_reader {
    struct profile *profile;
    const json_t *root;
    const json_t *process; /* the root, or one of those nested in it */
    const json_t *thread;
    const json_t *stack_table; /* the one that `stacks` and `frames` stand for */
    VECTOR(stack_id) stacks;
    VECTOR(struct frame_list) frames; /* an address may stand for inlined calls too */
    struct mapped_files files;
};

bool firefox_detect(const struct format_input *input)
{
    static const char *const own[] = { "meta", NULL };
    static const char *const others[] = { "threads", "libs", NULL };
    return json_input_has_key(input, own) && json_input_has_key(input, others);
}

static const json_t *table_named(const struct firefox_reader *reader, const char *name)
{
    const json_t *own = json_object_get(reader->thread, name);
    return own ? own : json_object_get(json_object_get(reader->process, "shared"), name);
}

static const json_t *cell(const json_t *table, const char *column, int64_t row)
{
    const json_t *schema = json_object_get(table, "schema");
    if (!schema)
        return json_array_get(json_object_get(table, column), row);
    return json_array_get(json_array_get(json_object_get(table, "data"), row),
                          json_whole_value(json_object_get(schema, column)));
}

static size_t row_count(const json_t *table, const char *column)
{
    return json_array_size(
        json_object_get(table, json_object_get(table, "schema") ? "data" : column));
}

/* -1 for a cell without a value. */
static int64_t number_at(const json_t *table, const char *column, int64_t row, unsigned flag)
{
    int64_t flags = flag ? json_whole_value(cell(table, "flags", row)) : -1;
    return !flag || (flags & flag) ? json_whole_value(cell(table, column, row)) : -1;
}

static uint32_t line_at(const json_t *table, const char *column, int64_t row, unsigned flag)
{
    int64_t line = number_at(table, column, row, flag);
    return line > 0 && line < UINT32_MAX ? (uint32_t)line : 0;
}

static string_id string_at(const struct firefox_reader *reader, int64_t index)
{
    const json_t *strings = table_named(reader, "stringArray");
    const json_t *text =
        json_array_get(strings ? strings : table_named(reader, "stringTable"), index);
    return builder_bytes(reader->profile, json_string_value(text), json_string_length(text));
}

static const json_t *libraries(const struct firefox_reader *reader)
{
    const json_t *own = json_object_get(reader->thread, "libs");
    return own ? own : json_object_get(reader->process, "libs");
}

static const char *library_path(const json_t *library)
{
    const char *path = json_string_value(json_object_get(library, "path"));
    path = path && *path ? path : json_string_value(json_object_get(library, "name"));
    return !path ? "" : strcmp(path, "linux-vdso.so.1") == 0 ? "[vdso]" : path;
}

static struct mapped_file *library_file(struct firefox_reader *reader, const json_t *library)
{
    uint8_t bytes[BUILD_ID_LARGEST];
    const char *id = json_string_value(json_object_get(library, "codeId"));
    struct build_id build_id = { bytes, id ? build_id_parse(id, bytes) : 0 };
    return mapped_files_get(&reader->files, library_path(library), build_id, 0);
}

static struct frame_list only(struct firefox_reader *reader, frame_id frame)
{
    return (struct frame_list){ arena_copy(&reader->files.arena, &frame, sizeof frame), 1 };
}

/* Until the Firefox Profiler has opened a file, native functions are named by their addresses. */
static bool is_address(const struct profile *profile, string_id name, uint64_t *address)
{
    char *text = (char *)profile_string(profile, name);
    return strncmp(text, "0x", 2) == 0 && text_take_number(&text, 16, address) && !*text;
}

/* `address` counts from the library's first segment. */
static struct frame_list frames_at(struct firefox_reader *reader, const json_t *library,
                                   uint64_t address)
{
    struct mapped_file *file = library_file(reader, library);
    GElf_Phdr first;
    if (mapped_file_open(&reader->files, file) &&
        elf_file_segment_of_type(file->elf, PT_LOAD, &first))
        return symbolizer_resolve(file->binary, first.p_vaddr + address);
    return only(reader, import_unnamed_frame(&reader->files, file, address, true));
}

/* "NAME (in LIBRARY)", "NAME (URL:LINE:COLUMN)[SCRIPT]", or only a name. */
static frame_id gecko_frame(struct profile *profile, string_id location, uint32_t line)
{
    char *name = memory_copy_string(profile_string(profile, location));
    char *place = NULL;
    for (char *next = name; (next = strstr(next, " (")); next++)
        place = place && strncmp(place, " (in ", strlen(" (in ")) == 0 ? place : next;
    char *end = place ? strrchr(place, ')') : NULL;
    struct function found = { 0 };
    if (end) {
        *end = '\0';
        char *inside = place + strlen(" (");
        if (strncmp(inside, "in ", strlen("in ")) == 0)
            found.module = import_module(profile, inside + strlen("in "), "");
        for (int i = 0; i < 2 && !found.module; i++) {
            char *colon = strrchr(inside, ':');
            uint64_t number;
            char *digits = colon ? colon + 1 : NULL;
            if (!colon || !text_take_number(&digits, 10, &number) || *digits)
                break;
            *colon = '\0';
            found.first_line = (uint32_t)LESSER(number, INT32_MAX);
            found.file = import_url(profile, inside);
        }
        *place = '\0';
    }
    struct function function = import_function_named(
        profile, found.module || found.file ? builder_string(profile, name) : location);
    function.module = found.module;
    function.file = found.file;
    function.first_line = found.first_line;
    free(name);
    return import_frame(profile, function,
                        (struct frame){ .file = found.file, .line = found.file ? line : 0 });
}

static struct frame_list read_gecko_frame(struct firefox_reader *reader, string_id location,
                                          uint32_t line)
{
    uint64_t address;
    size_t count =
        is_address(reader->profile, location, &address) ? json_array_size(libraries(reader)) : 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *library = json_array_get(libraries(reader), i);
        uint64_t start = json_whole_value(json_object_get(library, "start"));
        uint64_t offset = GREATER(json_whole_value(json_object_get(library, "offset")), 0);
        if (*library_path(library) && address >= start &&
            address < (uint64_t)json_whole_value(json_object_get(library, "end")))
            return frames_at(reader, library, address - start + offset);
    }
    return only(reader, gecko_frame(reader->profile, location, line));
}

static struct frame_list read_frame(struct firefox_reader *reader, const json_t *frames,
                                    int64_t row)
{
    struct profile *profile = reader->profile;
    uint32_t line = line_at(frames, "line", row, FRAME_HAS_LINE);
    if (json_object_get(frames, "schema"))
        return read_gecko_frame(reader, string_at(reader, number_at(frames, "location", row, 0)),
                                line);
    const json_t *functions = table_named(reader, "funcTable");
    int64_t index = number_at(frames, "func", row, 0);
    struct function function =
        import_function_named(profile, string_at(reader, number_at(functions, "name", index, 0)));
    int64_t source = number_at(functions, "source", index, FUNCTION_HAS_SOURCE);
    int64_t file = source < 0 ? number_at(functions, "fileName", index, 0)
                              : number_at(table_named(reader, "sources"), "filename", source, 0);
    function.file = import_url(profile, profile_string(profile, string_at(reader, file)));
    function.first_line = line_at(functions, "lineNumber", index, FUNCTION_HAS_LINE);
    int64_t resource = number_at(functions, "resource", index, FUNCTION_HAS_RESOURCE);
    int64_t library = number_at(frames, "lib", row, FRAME_HAS_LIBRARY);
    if (library < 0)
        library = number_at(table_named(reader, "resourceTable"), "lib", resource, 0);
    const json_t *binary = json_array_get(libraries(reader), library);
    uint64_t address;
    if (binary && is_address(profile, function.name, &address))
        return frames_at(reader, binary, address);
    function.module = import_module(profile, library_path(binary), "");
    struct frame frame = { .file = function.file, .line = function.file ? line : 0 };
    frame.is_inlined = number_at(frames, "inlineDepth", row, 0) > 0 ||
                       number_at(frames, "flags", row, FRAME_IS_INLINED) > 0;
    return only(reader, import_frame(profile, function, frame));
}

static bool read_stacks(struct firefox_reader *reader, struct error *error)
{
    const json_t *table = table_named(reader, "stackTable");
    const json_t *frames = table_named(reader, "frameTable");
    if (table == reader->stack_table)
        return true;
    reader->stack_table = table;
    reader->stacks.count = reader->frames.count = 0;
    for (size_t row = 0; row < row_count(frames, "func"); row++)
        VECTOR_PUSH(&reader->frames, read_frame(reader, frames, (int64_t)row));
    for (int64_t row = 0; row < (int64_t)row_count(table, "frame"); row++) {
        int64_t offset = number_at(table, "prefixOffset", row, 0);
        int64_t prefix = offset > 0 ? row - offset : number_at(table, "prefix", row, 0);
        uint64_t frame = number_at(table, "frame", row, 0);
        if (prefix >= row || offset > row || frame >= reader->frames.count)
            return error_set(error,
                             "row %lld of stackTable names a caller or frame that is not there",
                             (long long)row);
        stack_id stack = prefix < 0 ? 0 : reader->stacks.items[prefix];
        struct frame_list calls = reader->frames.items[frame];
        if (!import_push_all(reader->profile, &stack, calls.items, calls.count, error))
            return false;
        VECTOR_PUSH(&reader->stacks, stack);
    }
    return true;
}

/* An id is a number, or a string that begins with one. */
static uint32_t id_of(const json_t *thread, const char *key)
{
    const json_t *id = json_object_get(thread, key);
    return json_is_string(id) ? (uint32_t)strtoul(json_string_value(id), NULL, 10)
                              : (uint32_t)GREATER(json_whole_value(id), 0);
}

static double start_ms(const json_t *process)
{
    return json_number_value(json_object_get(json_object_get(process, "meta"), "startTime"));
}

static bool read_samples(struct firefox_reader *reader, struct error *error)
{
    struct profile *profile = reader->profile;
    const json_t *samples = json_object_get(reader->thread, "samples");
    size_t count = row_count(samples, "stack");
    if (!count)
        return true;
    bool is_time = json_member_is(samples, "weightType", "tracing-ms");
    uint32_t metric = is_time ? builder_metric(profile, "time", UNIT_NANOSECONDS, 0)
                      : json_member_is(samples, "weightType", "bytes")
                          ? builder_metric(profile, "bytes", UNIT_BYTES, 0)
                          : builder_metric(profile, "samples", UNIT_COUNT, 0);
    struct process process = { id_of(reader->thread, "pid"),
                               json_member_string(profile, reader->thread, "processName") };
    struct thread thread = { builder_process(profile, process), id_of(reader->thread, "tid"),
                             json_member_string(profile, reader->thread, "name") };
    struct sample sample = { .thread = builder_thread(profile, thread) };
    double time_ms = 0;
    double carried = 0;
    for (int64_t row = 0; row < (int64_t)count; row++) {
        int64_t stack = number_at(samples, "stack", row, 0);
        if (stack >= (int64_t)reader->stacks.count)
            return error_set(error, "sample %lld names a stack that is not in stackTable",
                             (long long)row);
        sample.stack = stack < 0 ? 0 : reader->stacks.items[stack];
        const json_t *weight = cell(samples, "weight", row);
        double amount = json_is_number(weight) ? json_number_value(weight) : 1;
        int64_t value = json_is_integer(weight) && !is_time
                            ? json_integer_value(weight)
                            : import_round(amount * (is_time ? NS_PER_MS : 1), &carried);
        uint32_t index = import_sample(profile, sample);
        builder_add_to_sample(profile, index, metric, value);
        const json_t *time = cell(samples, "time", row);
        time_ms = time ? json_number_value(time)
                       : time_ms + json_number_value(cell(samples, "timeDeltas", row));
        double end_ns = (time_ms + start_ms(reader->process) - start_ms(reader->root)) * NS_PER_MS;
        if (metric == 0 && value > 0 && end_ns >= 0 && end_ns < 0x1p61 && value < INT64_MAX / 2)
            VECTOR_PUSH(&profile->events,
                        (struct event){ llround(end_ns) + (is_time ? value : 0), value, index });
    }
    return true;
}

static bool read_process(struct firefox_reader *reader, const json_t *process, struct error *error)
{
    const json_t *threads = json_object_get(process, "threads");
    reader->process = process;
    for (size_t i = 0; i < json_array_size(threads); i++) {
        reader->thread = json_array_get(threads, i);
        if (!read_stacks(reader, error) || !read_samples(reader, error))
            return error_prefix(error, "threads[%zu]", i);
    }
    const json_t *others = json_object_get(process, "processes");
    for (size_t i = 0; i < json_array_size(others); i++) {
        if (!read_process(reader, json_array_get(others, i), error))
            return error_prefix(error, "processes[%zu]", i);
    }
    return true;
}

/* The times may count from the machine's boot. */
static void start_timeline_at_zero(struct profile *profile, bool is_time)
{
    int64_t start_ns = INT64_MAX;
    VECTOR_EACH(&profile->events, event)
        start_ns = LESSER(start_ns, event->time_ns - (is_time ? event->value : 0));
    VECTOR_EACH(&profile->events, event)
        event->time_ns -= start_ns;
}

bool firefox_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    json_t *root = json_input_parse(input, error);
    struct firefox_reader reader = { .profile = profile,
                                     .root = root,
                                     .files = import_files(profile, input) };
    const json_t *listed = json_object_get(root, "libs");
    for (size_t i = 0; i < json_array_size(listed); i++)
        library_file(&reader, json_array_get(listed, i));
    mapped_files_apply_binary(&reader.files);
    bool is_sound = root &&
                    (json_is_array(json_object_get(root, "threads")) ||
                     error_set(error, "it lacks the threads that a Firefox profile has")) &&
                    read_process(&reader, root, error);
    if (!profile->metrics.count)
        builder_metric(profile, "samples", UNIT_COUNT, 0);
    start_timeline_at_zero(profile, profile_find_metric(profile, "time") == 0);
    mapped_files_finish(&reader.files);
    VECTOR_FREE(&reader.stacks);
    VECTOR_FREE(&reader.frames);
    json_decref(root);
    return is_sound;
}
