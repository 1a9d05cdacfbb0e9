/* What `perf script` prints: for each sample a heading, then its frames from the leaf.
 *
 *     COMMAND [PID/]TID [CPU] TIME: PERIOD EVENT: [a lone frame, or a tracepoint's text]
 *             ADDRESS SYMBOL+OFFSET (FILE)
 *
 * -F may leave out any field but the command and the id. */
#include <string.h>

#include "tool/formats/import.h"
#include "tool/formats/limits.h"
#include "tool/formats/perf_counters.h"
#include "tool/util/text.h"
#include "tool/util/word_map.h"

enum { MOST_WORDS = 24 };

struct word {
    char *text;
    size_t size;
};

struct heading {
    struct word command;
    struct word event;
    uint32_t pid;
    uint32_t tid;
    uint64_t period;
    int64_t time_ns;
    char *rest;
};

struct listed_frame {
    uint64_t address;
    string_id symbol;
    module_id module;
    string_id file;
    uint32_t line;
    bool is_inlined;
};

struct script_reader {
    struct profile *profile;
    struct perf_counters counters;
    struct word_map process_names;
    bool lists_files;
    bool is_in_sample;
    bool has_lone_frame; /* the heading's, which a stack replaces */
    thread_id thread;
    struct perf_hit hit;
    VECTOR(struct listed_frame) frames;
};

static bool parse_time(struct word word, int64_t *time_ns)
{
    char *next = word.text;
    uint64_t seconds;
    if (!text_take_number(&next, 10, &seconds) || *next++ != '.')
        return false;
    int64_t fraction_ns = 0;
    for (int64_t scale = NS_PER_SECOND / 10; text_is_digit(*next); scale /= 10)
        fraction_ns += (*next++ - '0') * scale;
    *time_ns = seconds < UINT32_MAX ? (int64_t)seconds * NS_PER_SECOND + fraction_ns : 0;
    return *next == ':' && next + 1 == word.text + word.size;
}

static bool take_id(char **text, uint32_t *id)
{
    uint64_t number = 0;
    bool is_taken = text_take(text, "-1") || text_take_number(text, 10, &number);
    *id = number;
    return is_taken;
}

static bool parse_ids(struct word word, struct heading *heading)
{
    char *next = word.text;
    heading->pid = 0;
    if (!take_id(&next, &heading->tid))
        return false;
    if (*next == '/') {
        next++;
        heading->pid = heading->tid;
        if (!take_id(&next, &heading->tid))
            return false;
    }
    return next == word.text + word.size;
}

static bool is_number(struct word word)
{
    return strspn(word.text, "0123456789") == word.size;
}

static bool ends_in_colon(struct word word)
{
    return word.text[word.size - 1] == ':';
}

/* A command may hold spaces and numbers, so the id is sought backwards from `end`, over the CPU
 * and the letters of -F misc. */
static bool parse_command(const struct word *words, size_t end, struct heading *heading)
{
    for (size_t i = end; i-- > 0 && end - i <= 3;) {
        if (parse_ids(words[i], heading)) {
            heading->command.text = words[0].text;
            heading->command.size = i ? words[i - 1].text + words[i - 1].size - words[0].text : 0;
            return true;
        }
        if (words[i].text[0] != '[' && words[i].size > 2)
            break;
    }
    return false;
}

/* Reads the period and the event, from words[at] on. */
static void parse_event(const struct word *words, size_t at, size_t count, struct heading *heading)
{
    /* An address is followed by a name, and a period by an event, an address or nothing. */
    if (at < count && is_number(words[at]) &&
        (at + 1 == count || ends_in_colon(words[at + 1]) ||
         strspn(words[at + 1].text, "0123456789abcdef") == words[at + 1].size)) {
        char *digits = words[at++].text;
        text_take_number(&digits, 10, &heading->period);
    }
    if (at < count && ends_in_colon(words[at])) {
        heading->event = words[at++];
        heading->event.size--;
    }
    heading->rest = words[at - 1].text + words[at - 1].size;
}

static bool parse_heading(char *line, struct heading *heading)
{
    struct word words[MOST_WORDS];
    size_t count = 0;
    for (line = text_skip_space(line); *line && count < MOST_WORDS; line = text_skip_space(line)) {
        words[count] = (struct word){ line, strcspn(line, " \t\r\v\f") };
        line += words[count++].size;
    }
    *heading = (struct heading){ .command.text = line, .event.text = line, .rest = line };
    for (size_t i = 1; i < count; i++) {
        if (parse_time(words[i], &heading->time_ns) && parse_command(words, i, heading)) {
            parse_event(words, i + 1, count, heading);
            return true;
        }
    }
    heading->time_ns = 0;
    for (size_t i = 2; i < count; i++) {
        if (!ends_in_colon(words[i]))
            continue;
        size_t end = i - (i > 2 && is_number(words[i - 1]) && parse_command(words, i - 1, heading));
        if (!parse_command(words, end, heading))
            return false;
        parse_event(words, end, count, heading);
        return true;
    }
    return count >= 2 && parse_command(words, count, heading);
}

static bool is_frame(char *line)
{
    uint64_t address;
    return text_take_number(&line, 16, &address) && (!*line || text_is_space(*line));
}

static bool is_event_name(struct word event)
{
    return event.size > 0 && event.text[0] >= 'a' && event.text[0] <= 'z';
}

bool perf_script_detect(const struct format_input *input)
{
    struct line_reader lines = import_first_lines(input);
    bool is_found = false;
    bool follows_heading = false;
    size_t seen = 0;
    for (char *line; !is_found && seen < 32 && (line = lines_next(&lines));) {
        if (!*line || *line == '#')
            continue;
        seen++;
        struct heading heading;
        is_found = follows_heading && *line == '\t' && is_frame(line);
        follows_heading = parse_heading(line, &heading);
        is_found |= follows_heading && is_event_name(heading.event) &&
                    (heading.time_ns || (is_frame(heading.rest) && text_ends_with(line, ")")));
        is_found |= follows_heading && heading.time_ns && is_frame(heading.rest);
    }
    lines_free(&lines);
    return is_found;
}

/* Cuts " (FILE)" off the text. Both a symbol and a file may have parentheses of their own. */
static char *cut_file(char *text)
{
    char *end = text + strlen(text);
    if (end == text || end[-1] != ')')
        return end;
    size_t depth = 0;
    for (char *next = end - 1; next > text; next--) {
        depth += (*next == ')') - (*next == '(');
        if (depth == 0 && text_is_space(next[-1])) {
            next[-1] = end[-1] = '\0';
            return next + 1;
        }
        if (depth == 0)
            break;
    }
    return end;
}

static void cut_offset(char *text)
{
    char *plus = strrchr(text, '+');
    char *digits = plus ? plus + 1 : NULL;
    uint64_t offset;
    if (plus && plus > text && text_take(&digits, "0x") && text_take_number(&digits, 16, &offset) &&
        !*text_skip_space(digits))
        *plus = '\0';
}

static void add_frame(struct script_reader *reader, char *line)
{
    struct listed_frame frame = { 0 };
    text_take_number(&line, 16, &frame.address);
    char *path = cut_file(line);
    reader->lists_files |= *path != '\0';
    line = text_skip_space(line);
    cut_offset(line);
    cut_offset(path);
    frame.is_inlined = strcmp(path, "inlined") == 0;
    if (!frame.is_inlined && strcmp(path, FRAME_NAME_UNKNOWN) != 0)
        frame.module = import_module(reader->profile, path, "");
    if (strcmp(line, FRAME_NAME_UNKNOWN) != 0)
        frame.symbol = builder_string(reader->profile, line);
    VECTOR_PUSH(&reader->frames, frame);
}

/* -F +srcline follows a frame with "FILE:LINE", or with "MODULE[ADDRESS]" when it knows none. */
static bool add_source_line(struct script_reader *reader, char *line)
{
    if (!reader->frames.count || !text_is_space(*line))
        return false;
    struct listed_frame *frame = &reader->frames.items[reader->frames.count - 1];
    line = text_skip_space(line);
    frame->is_inlined |= strcmp(cut_file(line), "inlined") == 0;
    char *colon = strrchr(line, ':');
    char *digits = colon ? colon + 1 : NULL;
    uint64_t number;
    if (!colon || !text_take_number(&digits, 10, &number) || *digits)
        return text_ends_with(line, "]") || text_ends_with(line, ":?");
    if (number > 0 && number < UINT32_MAX) {
        frame->file = builder_bytes(reader->profile, line, colon - line);
        frame->line = number;
    }
    return true;
}

static frame_id make_frame(struct profile *profile, struct listed_frame listed)
{
    struct function function = import_function_named(profile, listed.symbol);
    function.module = listed.module;
    const char *module = profile_string(profile, profile->modules.items[listed.module].name);
    if (!listed.symbol && strncmp(module, "[kernel", strlen("[kernel")) == 0)
        return builder_pseudo_frame(profile, FRAME_NAME_KERNEL, CATEGORY_KERNEL);
    if (!listed.symbol && *module) {
        function.name = builder_format(profile, *module == '[' ? "%s" : "[%s]", module);
        function.flags = FUNCTION_UNNAMED;
    }
    struct frame frame = { .file = listed.file,
                           .line = listed.line,
                           .is_inlined = listed.is_inlined };
    if (strncmp(module, "perf-", strlen("perf-")) == 0 && text_ends_with(module, ".map")) {
        function.kind = FUNCTION_GENERATED;
        frame.category = CATEGORY_JIT_CODE;
    }
    return import_frame(profile, function, frame);
}

static bool finish_sample(struct script_reader *reader, struct error *error)
{
    if (!reader->is_in_sample)
        return true;
    reader->is_in_sample = false;
    struct profile *profile = reader->profile;
    struct sample sample = { .thread = reader->thread };
    struct listed_frame caller = { 0 };
    while (reader->frames.count) {
        struct listed_frame listed = reader->frames.items[--reader->frames.count];
        /* perf also marks as inlined a function whose name in the source is not its symbol. */
        listed.is_inlined &= sample.stack && listed.address == caller.address;
        listed.module = listed.is_inlined ? caller.module : listed.module;
        caller = listed;
        if (!import_push_once(profile, &sample.stack, make_frame(profile, listed), error))
            return false;
    }
    return perf_counters_add(&reader->counters, sample, reader->hit, error);
}

static void start_sample(struct script_reader *reader, const struct heading *heading)
{
    struct profile *profile = reader->profile;
    if (strncmp(text_skip_space(heading->rest), "PERF_RECORD_", strlen("PERF_RECORD_")) == 0 ||
        strncmp(heading->event.text, "PERF_RECORD_", strlen("PERF_RECORD_")) == 0)
        return;
    string_id command = builder_bytes(profile, heading->command.text, heading->command.size);
    uint64_t *process_name = word_map_at(&reader->process_names, heading->pid);
    if (!*process_name || heading->pid == heading->tid)
        *process_name = command;
    /* Without -F +pid, all that is known of the process is the thread's command. */
    struct process process = { heading->pid, heading->pid ? *process_name : command };
    struct thread thread = { builder_process(profile, process), heading->tid, command };
    reader->thread = builder_thread(profile, thread);
    reader->hit = (struct perf_hit){ .period = heading->period, .time_ns = heading->time_ns };
    reader->hit.event = builder_bytes(profile, heading->event.text, heading->event.size);
    reader->is_in_sample = true;
    reader->has_lone_frame = is_frame(heading->rest);
    if (reader->has_lone_frame)
        add_frame(reader, heading->rest);
}

static bool read_line(struct script_reader *reader, struct line_reader *lines, char *line,
                      struct error *error)
{
    struct heading heading;
    bool is_frame_line = reader->is_in_sample && is_frame(line);
    if (!(is_frame_line && *line == '\t') && parse_heading(line, &heading) &&
        (!is_frame_line || heading.time_ns || heading.event.size || !text_is_space(*line))) {
        if (!finish_sample(reader, error))
            return false;
        start_sample(reader, &heading);
    } else if (is_frame_line) {
        reader->frames.count -= reader->has_lone_frame;
        reader->has_lone_frame = false;
        add_frame(reader, line);
    } else if (!add_source_line(reader, line)) {
        lines_skip(lines);
    }
    /* Finishing refuses a stack that is too deep. */
    return reader->frames.count <= LIMIT_STACK_DEPTH || finish_sample(reader, error);
}

/* A last line without its newline is whole if it ends as a frame or a heading does. */
static bool drop_if_cut(struct script_reader *reader, const struct line_reader *lines, char *line)
{
    if (lines->next != lines->end || lines->end[-1] == lines->terminator || !reader->lists_files ||
        text_ends_with(line, ")") || text_ends_with(line, ":") || add_source_line(reader, line))
        return false;
    builder_note(reader->profile, NOTE_WARNING,
                 "the file ends early, inside line %zu: showing the samples before that",
                 lines->number);
    reader->is_in_sample &= !text_is_space(*line) || reader->has_lone_frame;
    return true;
}

bool perf_script_read(const struct format_input *input, struct profile *profile,
                      struct error *error)
{
    struct script_reader reader = { .profile = profile, .counters.profile = profile };
    struct line_reader lines = lines_over(input->bytes, input->size);
    bool is_sound = true;
    for (char *line; is_sound && (line = lines_next(&lines));) {
        if (*line && *line != '#' && !drop_if_cut(&reader, &lines, line))
            is_sound = read_line(&reader, &lines, line, error);
    }
    is_sound = (is_sound && finish_sample(&reader, error)) ||
               error_prefix(error, "line %zu", lines.number);
    is_sound = is_sound && import_finish_lines(&lines, "a sample or a frame", profile, error);
    perf_counters_finish(&reader.counters);
    VECTOR_FREE(&reader.frames);
    word_map_free(&reader.process_names);
    lines_free(&lines);
    return is_sound;
}
