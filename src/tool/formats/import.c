#include "tool/formats/import.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "tool/formats/limits.h"
#include "tool/model/language.h"
#include "tool/symbols/demangle.h"
#include "tool/util/file.h"
#include "tool/util/units.h"

bool import_push(struct profile *profile, stack_id *stack, frame_id frame, struct error *error)
{
    if (profile->stacks.items[*stack].depth >= LIMIT_STACK_DEPTH)
        return error_set(error, "a stack is deeper than the limit of %s frames",
                         units_count(LIMIT_STACK_DEPTH).text);
    if (profile->stacks.count >= LIMIT_STACK_NODES)
        return error_set(error, "the call tree has more than the limit of %s nodes",
                         units_count(LIMIT_STACK_NODES).text);
    *stack = builder_stack(profile, *stack, frame);
    return true;
}

bool import_push_all(struct profile *profile, stack_id *stack, const frame_id *frames, size_t count,
                     struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!import_push(profile, stack, frames[i], error))
            return false;
    }
    return true;
}

bool import_push_once(struct profile *profile, stack_id *stack, frame_id frame, struct error *error)
{
    if (profile->stacks.items[*stack].frame == frame &&
        strcmp(profile_string(profile, profile_leaf_function(profile, *stack)->name),
               FRAME_NAME_KERNEL) == 0)
        return true;
    return import_push(profile, stack, frame, error);
}

stack_id import_no_stack(struct profile *profile)
{
    frame_id frame = builder_pseudo_frame(profile, FRAME_NAME_NO_STACK, CATEGORY_NATIVE);
    return builder_stack(profile, 0, frame);
}

uint32_t import_sample(struct profile *profile, struct sample sample)
{
    if (!sample.stack)
        sample.stack = import_no_stack(profile);
    return builder_sample(profile, sample);
}

static const struct {
    const char *name;
    enum category category;
} pseudo_frames[] = {
    { FRAME_NAME_KERNEL, CATEGORY_KERNEL },
    { FRAME_NAME_GC, CATEGORY_GC_OTHER },
    { FRAME_NAME_OMITTED, CATEGORY_NATIVE },
    { FRAME_NAME_TRUNCATED, CATEGORY_NATIVE },
    { FRAME_NAME_NO_STACK, CATEGORY_NATIVE },
    { FRAME_NAME_UNKNOWN, CATEGORY_NATIVE },
    /* StackProf's. */
    { "(garbage collection)", CATEGORY_GC_OTHER },
    { "(marking)", CATEGORY_GC_MARKING },
    { "(sweeping)", CATEGORY_GC_SWEEPING },
    /* V8's. */
    { "(garbage collector)", CATEGORY_GC_OTHER },
    { "(program)", CATEGORY_VM },
    { "(idle)", CATEGORY_WAITING },
};

static bool classify_pseudo(const char *name, struct function *function, struct frame *frame)
{
    for (size_t i = 0; (*name == '[' || *name == '(') && i < COUNT_OF(pseudo_frames); i++) {
        if (strcmp(name, pseudo_frames[i].name) == 0) {
            function->kind = FUNCTION_PSEUDO;
            frame->category = pseudo_frames[i].category;
            return true;
        }
    }
    return false;
}

static bool classify_interpreted(const char *file, struct function *function)
{
    for (unsigned id = 0; id < LANGUAGE_COUNT; id++) {
        if (text_matches_any(languages[id].sources, file)) {
            function->kind = FUNCTION_INTERPRETED;
            function->flags |= id << FUNCTION_LANGUAGE_SHIFT;
            return true;
        }
    }
    return false;
}

frame_id import_frame(struct profile *profile, struct function function, struct frame frame)
{
    if (!function.name)
        function.name = builder_string(profile, FRAME_NAME_UNKNOWN);
    const char *module = profile_string(profile, profile->modules.items[function.module].name);
    if (!classify_pseudo(profile_string(profile, function.name), &function, &frame) &&
        !function.kind && !frame.category) {
        if (classify_interpreted(profile_string(profile, function.file), &function)) {
            frame.category = CATEGORY_INTERPRETED;
        } else if (strncmp(module, "[kernel", strlen("[kernel")) == 0) {
            function.kind = FUNCTION_KERNEL;
            frame.category = CATEGORY_KERNEL;
        } else if (text_ends_with(module, ".so") || strstr(module, ".so.")) {
            frame.category = CATEGORY_LIBRARY;
        }
    }
    frame.function = builder_function(profile, function);
    return builder_frame(profile, frame);
}

string_id import_url(struct profile *profile, const char *url)
{
    /* A plain path is not encoded, and may hold a percent sign. */
    bool is_encoded = *url != '/' && strstr(url, "://");
    struct buffer plain = { 0 };
    url += strncmp(url, "file:///", strlen("file:///")) == 0 ? strlen("file://") : 0;
    for (; *url; url++) {
        bool is_escape =
            is_encoded && *url == '%' && isxdigit((uint8_t)url[1]) && isxdigit((uint8_t)url[2]);
        buffer_add_byte(&plain,
                        is_escape ? (char)strtol((char[]){ url[1], url[2], 0 }, NULL, 16) : *url);
        url += is_escape ? 2 : 0;
    }
    string_id id = builder_bytes(profile, plain.bytes, plain.size);
    buffer_free(&plain);
    return id;
}

module_id import_module(struct profile *profile, const char *path, const char *build_id)
{
    if (!*path)
        return 0;
    struct module module = { .name = builder_string(profile, file_base_name(path)) };
    module.path = builder_string(profile, path);
    module.build_id = builder_string(profile, build_id);
    return builder_module(profile, module);
}

int64_t import_round(double value, double *carried)
{
    if (!(fabs(value) < 0x1p62))
        return INT64_MAX;
    double whole = trunc(value);
    if (whole == value)
        return (int64_t)whole;
    *carried += value - whole;
    double extra = floor(*carried + 0.5);
    *carried -= extra;
    return (int64_t)whole + (int64_t)extra;
}

string_id import_metric_name(struct profile *profile, const char *name)
{
    string_id unique = builder_string(profile, name);
    for (int number = 2; profile_find_metric(profile, profile_string(profile, unique)) >= 0;
         number++)
        unique = builder_format(profile, "%s_%d", name, number);
    return unique;
}

const char *import_unit(const char *name, int64_t *factor)
{
    static const struct {
        const char *names[3];
        const char *unit;
        int64_t factor;
    } units[] = {
        { { "nanoseconds", "nanosecond", "ns" }, UNIT_NANOSECONDS, 1 },
        { { "microseconds", "microsecond", "us" }, UNIT_NANOSECONDS, NS_PER_US },
        { { "milliseconds", "millisecond", "ms" }, UNIT_NANOSECONDS, NS_PER_MS },
        { { "seconds", "second", "s" }, UNIT_NANOSECONDS, NS_PER_SECOND },
        { { "bytes", "byte", "b" }, UNIT_BYTES, 1 },
        { { "kilobytes", "kilobyte", "kb" }, UNIT_BYTES, 1 << 10 },
        { { "megabytes", "megabyte", "mb" }, UNIT_BYTES, 1 << 20 },
        { { "count", "none", "" }, UNIT_COUNT, 1 },
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (size_t j = 0; j < COUNT_OF(units[i].names); j++) {
            *factor = units[i].factor;
            if (strcasecmp(name, units[i].names[j]) == 0)
                return units[i].unit;
        }
    }
    *factor = 1;
    return name;
}

/* The parameters stay, since without the binary nothing tells whether there are overloads. */
struct function import_function_named(struct profile *profile, string_id name)
{
    const char *symbol = profile_string(profile, name);
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
        return (struct function){ .name = name };
    struct buffer readable = { 0 };
    demangle(symbol, &readable);
    struct function function = { .name = builder_string(profile, buffer_string(&readable)) };
    function.symbol = function.name == name ? 0 : name;
    buffer_free(&readable);
    return function;
}

struct mapped_files import_files(struct profile *profile, const struct format_input *input)
{
    return (struct mapped_files){ profile, input->options->binary, input->options->written_ns,
                                  input->options->prints_code };
}

frame_id import_unnamed_frame(struct mapped_files *files, struct mapped_file *file, uint64_t number,
                              bool is_offset)
{
    uint64_t *known = file ? word_map_at(&file->unnamed_frames, number) : &(uint64_t){ 0 };
    if (*known)
        return *known;
    struct profile *profile = files->profile;
    struct function function = { .flags = FUNCTION_UNNAMED };
    const char *name = file && is_offset ? file_base_name(file->path) : "";
    function.name = builder_format(profile, "%s%s0x%" PRIx64, name, *name ? "+" : "", number);
    if (file) {
        char *build_id = build_id_text(file->build_id);
        function.module = import_module(profile, file->path, build_id);
        free(build_id);
    }
    return *known = import_frame(profile, function, (struct frame){ 0 });
}

struct line_reader import_first_lines(const struct format_input *input)
{
    return lines_over(input->bytes, LESSER(input->size, LIMIT_DETECTION_BYTES));
}

bool import_finish_lines(const struct line_reader *lines, const char *expected,
                         struct profile *profile, struct error *error)
{
    if (lines->is_too_long)
        return lines_fail(lines, error, "it is longer than the limit of %d MiB",
                          LIMIT_LINE_BYTES >> 20);
    if (lines->skipped_count == 1)
        builder_note(profile, NOTE_WARNING, "skipped 1 line that is not %s: line %zu", expected,
                     lines->first_skipped);
    else if (lines->skipped_count > 1)
        builder_note(profile, NOTE_WARNING,
                     "skipped %s lines that are not %s; the first is line %zu",
                     units_count(lines->skipped_count).text, expected, lines->first_skipped);
    return true;
}
