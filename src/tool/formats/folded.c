/* Folded stacks, as FlameGraph's scripts pass them: "root;caller;leaf COUNT". difffolded.pl
 * writes two counts, from before and after. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tool/formats/import.h"
#include "tool/formats/limits.h"
#include "tool/formats/name_tree.h"
#include "tool/util/escape.h"
#include "tool/util/text.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

enum { MILLION = 1000000 };

struct count {
    int64_t whole;
    double fraction;
};

struct folded_reader {
    struct profile *profile;
    VECTOR(frame_id) frame_of_name;
    struct word_map stacks;   /* by the hash of their text, which many lines may repeat */
    VECTOR(double) fractions; /* of each sample */
    bool has_two_counts;
    double carried_before;
};

/* Ruby's "#<Class:Foo>#bar" and "#toplevel" are frames. */
static bool is_comment(const char *line)
{
    if (line[0] == '#')
        return line[1] != '<' && (text_is_space(line[1]) || !strchr(line, ';'));
    return line[0] == '/' && line[1] == '/' && (!line[2] || text_is_space(line[2]));
}

static bool parse_count(char *text, struct count *count)
{
    bool is_negative = *text == '-';
    char *digits = text + is_negative;
    char *end = digits + strspn(digits, "0123456789");
    if (end == digits)
        return false;
    uint64_t whole;
    *count = (struct count){ .whole = INT64_MAX };
    if (!*end) {
        if (text_take_number(&digits, 10, &whole) && whole < INT64_MAX)
            count->whole = is_negative ? -(int64_t)whole : (int64_t)whole;
        return true;
    }
    if (!strchr(".eE", *end))
        return false;
    double value = strtod(text, &end);
    if (fabs(value) < 0x1p62)
        *count = (struct count){ (int64_t)value, value - trunc(value) };
    return !*end;
}

/* Cuts the count off a line that has one, and leaves the frames. */
static bool split_line(char *line, struct count *count)
{
    char *number = line + strlen(line);
    while (number > line && !text_is_space(number[-1]))
        number--;
    if (!parse_count(number, count))
        return false;
    /* A count alone is a sample without a stack only if a space stands before it. */
    bool has_separator = number > line;
    while (number > line && text_is_space(number[-1]))
        number--;
    *number = '\0';
    return has_separator;
}

bool folded_detect(const struct format_input *input)
{
    size_t size = LESSER(input->size, LIMIT_DETECTION_BYTES);
    if (size > 1 && (!memcmp(input->bytes, "{\"", 2) || !memcmp(input->bytes, "[{", 2)))
        return false; /* JSON is often one line, too long to see its end */
    size_t controls = 0;
    for (size_t i = 0; i < size; i++)
        controls += (uint8_t)input->bytes[i] < '\t';
    struct line_reader lines = import_first_lines(input);
    size_t flat = 0;
    size_t nested = 0;
    size_t others = 0;
    for (char *line; (line = lines_next(&lines));) {
        struct count count;
        bool is_cut = lines.next == lines.end && size < input->size;
        if (!*line || is_comment(text_skip_space(line)))
            continue;
        if (!is_cut && !split_line(line, &count))
            others++;
        else if (strchr(line, ';'))
            nested++;
        else
            flat += !is_cut;
    }
    lines_free(&lines);
    /* Prose and logs have lines that end in numbers too. */
    return controls <= 1 + size / 256 &&
           (flat + nested > others || (nested && nested * 8 >= others));
}

/* A name may end in a number too. So every line must have two, and no stack may come twice, as it
 * would for "worker 1" and "worker 2". */
static bool has_two_counts(const struct format_input *input)
{
    struct line_reader lines = lines_over(input->bytes, input->size);
    struct word_map stacks = { 0 };
    bool is_possible = true;
    for (char *line; is_possible && (line = lines_next(&lines));) {
        struct count count;
        if (!is_comment(text_skip_space(line)) && split_line(line, &count))
            is_possible = split_line(line, &count) &&
                          (*word_map_at(&stacks, hash_bytes(line, strlen(line))))++ == 0;
    }
    is_possible &= stacks.entries.count > 0;
    word_map_free(&stacks);
    lines_free(&lines);
    return is_possible;
}

/* FlameGraph marks kernel, JIT and inlined frames with _[k], _[j] and _[i]. */
static frame_id make_frame(struct profile *profile, const char *name, size_t size)
{
    struct function function = { 0 };
    struct frame frame = { 0 };
    if (size > 4 && memcmp(name + size - 4, "_[", 2) == 0 && name[size - 1] == ']' &&
        strchr("kji", name[size - 2])) {
        char mark = name[size - 2];
        size -= 4;
        function.kind = mark == 'k' ? FUNCTION_KERNEL : FUNCTION_NATIVE;
        frame.is_inlined = mark == 'i';
        frame.category = mark == 'k' ? CATEGORY_KERNEL : CATEGORY_JIT_CODE;
        if (frame.is_inlined)
            frame.category = CATEGORY_NATIVE;
    }
    function.name = builder_bytes(profile, name, size);
    return import_frame(profile, function, frame);
}

static bool add_line(struct folded_reader *reader, const char *frames, struct count count,
                     struct count before, struct error *error)
{
    struct profile *profile = reader->profile;
    uint64_t *known = word_map_at(&reader->stacks, hash_bytes(frames, strlen(frames)));
    stack_id stack = *known;
    while (!*known && *frames) {
        size_t size = strchrnul(frames, ';') - frames;
        string_id name = builder_bytes(profile, frames, size);
        VECTOR_EXTEND(&reader->frame_of_name, name + 1);
        frame_id *frame = &reader->frame_of_name.items[name];
        if (size && !*frame)
            *frame = make_frame(profile, frames, size);
        if (size && !import_push(profile, &stack, *frame, error))
            return false;
        frames += size + (frames[size] == ';');
    }
    *known = stack;
    uint32_t sample = import_sample(profile, (struct sample){ .stack = stack });
    builder_add_to_sample(profile, sample, 0, count.whole);
    if (reader->has_two_counts)
        builder_add_to_sample(profile, sample, 1,
                              before.whole +
                                  import_round(before.fraction, &reader->carried_before));
    if (count.fraction != 0) {
        VECTOR_EXTEND(&reader->fractions, sample + 1);
        reader->fractions.items[sample] += count.fraction;
    }
    return true;
}

static void add_fractions(struct folded_reader *reader)
{
    struct profile *profile = reader->profile;
    VECTOR_EXTEND(&reader->fractions, profile->samples.count);
    double total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        total +=
            fabs((double)profile_sample_values(profile, i)[0]) + fabs(reader->fractions.items[i]);
    uint32_t fine =
        total * MILLION < 0x1p61 ? builder_metric(profile, "millionths", UNIT_COUNT, 0) : 0;
    double carried = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        double fraction = reader->fractions.items[i];
        if (fine)
            builder_add_to_sample(profile, i, fine,
                                  profile_sample_values(profile, i)[0] * MILLION +
                                      llround(fraction * MILLION));
        builder_add_to_sample(profile, i, 0, import_round(fraction, &carried));
    }
    builder_note(profile, NOTE_WARNING, "counts with fractions were rounded%s",
                 fine ? "; --metric millionths keeps six decimal places" : "");
}

bool folded_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    struct folded_reader reader = { .profile = profile, .has_two_counts = has_two_counts(input) };
    struct line_reader lines = lines_over(input->bytes, input->size);
    builder_metric(profile, reader.has_two_counts ? "after" : "samples", UNIT_COUNT, 0);
    if (reader.has_two_counts) {
        builder_metric(profile, "before", UNIT_COUNT, 0);
        builder_note(profile, NOTE_WARNING,
                     "each line ends in two counts, as from difffolded.pl: they are the metrics "
                     "before and after");
    }
    bool is_sound = true;
    for (char *line; is_sound && (line = lines_next(&lines));) {
        struct count count;
        struct count before = { 0 };
        if (!*line || is_comment(text_skip_space(line)))
            continue;
        if (!split_line(line, &count) || (reader.has_two_counts && !split_line(line, &before)))
            lines_skip(&lines);
        else if (count.whole == INT64_MAX || before.whole == INT64_MAX)
            is_sound = lines_fail(&lines, error, "the count is above the limit of 2^62");
        else if (!add_line(&reader, text_skip_space(line), count, before, error))
            is_sound = error_prefix(error, "line %zu", lines.number);
    }
    is_sound = is_sound && import_finish_lines(&lines, "\"FRAME;FRAME COUNT\"", profile, error);
    if (is_sound && reader.fractions.count)
        add_fractions(&reader);
    lines_free(&lines);
    word_map_free(&reader.stacks);
    VECTOR_FREE(&reader.fractions);
    VECTOR_FREE(&reader.frame_of_name);
    return is_sound;
}

/* The format has no quoting, so what a reader would take for syntax is written as \xNN. */
static void add_frame(struct buffer *path, const struct name_node *node, struct buffer *plain)
{
    buffer_resize(plain, 0);
    escape_plain(plain, node->name);
    for (size_t i = 0; i < plain->size; i++) {
        char byte = plain->bytes[i];
        bool is_edge = i == 0 || i == plain->size - 1;
        if (byte == ';' || (byte == ' ' && is_edge) || (i == 0 && is_comment(plain->bytes)))
            buffer_format(path, "\\x%02x", byte);
        else
            buffer_add_byte(path, byte);
    }
    if (node->line)
        buffer_format(path, ":%" PRIu32, node->line);
}

void folded_write(const struct profile *profile, const struct export_options *options,
                  struct buffer *output)
{
    struct name_tree tree = name_tree_build(profile, options);
    size_t *path_size = memory_allocate(tree.nodes.count, sizeof *path_size);
    struct buffer path = { 0 };
    struct buffer plain = { 0 };
    size_t start = output->size;
    buffer_reserve(&path, 1);
    buffer_reserve(&plain, 1);
    for (size_t i = 1; i < tree.nodes.count; i++) {
        const struct name_node *node = &tree.nodes.items[i];
        buffer_resize(&path, path_size[node->parent]);
        if (node->parent)
            buffer_add_byte(&path, ';');
        add_frame(&path, node, &plain);
        path_size[i] = path.size;
        if (node->self) {
            buffer_add(output, path.bytes, path.size);
            buffer_format(output, " %" PRId64 "\n", node->self);
        }
    }
    /* Where every leaf's name ends in a number, a repeated stack shows that it is no count. */
    if (has_two_counts(
            &(struct format_input){ buffer_string(output) + start, output->size - start }))
        buffer_format(output, "%s 0\n", path.bytes);
    buffer_free(&plain);
    buffer_free(&path);
    free(path_size);
    name_tree_free(&tree);
}
