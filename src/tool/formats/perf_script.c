/* What `perf script` prints: for each sample a heading, then its frames from the leaf. */
#include <inttypes.h>
#include <string.h>

#include "tool/formats/import.h"
#include "tool/formats/limits.h"
#include "tool/formats/perf_deferred.h"
#include "tool/formats/perf_script_line.h"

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
    struct perf_deferred deferred;
    struct word_map process_names;
    unsigned fields; /* of the last heading */
    bool lists_files;
    bool lists_symbols;

    enum { IN_NOTHING, IN_SAMPLE, IN_DEFERRED_CHAIN } place;
    bool has_lone_frame; /* the heading's, which a stack replaces */
    bool has_cookie;
    uint64_t cookie;
    thread_id thread;
    struct perf_hit hit;
    VECTOR(struct listed_frame) frames;
};

static bool is_chain_frame(const char *line)
{
    return *line == '\t' && perf_text_is_frame(line);
}

/* Without a heading, only perf's padding tells such a line from other text. */
static bool is_padded_chain_frame(const char *line)
{
    enum { WIDTH = 16 };
    size_t blanks = is_chain_frame(line) ? strspn(line + 1, " ") : 0;
    return *line == '\t' && blanks + strspn(line + 1 + blanks, "0123456789abcdef") == WIDTH;
}

bool perf_script_detect(const struct format_input *input)
{
    struct line_reader lines = import_first_lines(input);
    bool is_found = false;
    size_t seen = 0;
    for (char *line; !is_found && seen < 32 && (line = lines_next(&lines));) {
        struct perf_heading heading;
        is_found = is_padded_chain_frame(line) || perf_heading_parse(line, &lines, 0, &heading);
        seen += *line && *line != '#' && !strstr(line, "PERF_RECORD_");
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
    if (text_take(&line, "(cookie)")) {
        reader->has_cookie = true;
        reader->cookie = frame.address;
        return;
    }
    char *path = cut_file(line);
    reader->lists_files |= *path != '\0';
    line = text_skip_space(line);
    reader->lists_symbols |= *line != '\0';
    cut_offset(line);
    cut_offset(path);
    frame.is_inlined = strcmp(path, "inlined") == 0;
    if (!frame.is_inlined && strcmp(path, FRAME_NAME_UNKNOWN) != 0)
        frame.module = import_module(reader->profile, path, "");
    if (strcmp(line, FRAME_NAME_UNKNOWN) != 0)
        frame.symbol = builder_string(reader->profile, line);
    if (!*line && !*path)
        frame.symbol = builder_format(reader->profile, "0x%" PRIx64, frame.address);
    VECTOR_PUSH(&reader->frames, frame);
}

/* -F +srcline follows a frame with "FILE:LINE", or with "MODULE[ADDRESS]" when it knows none. */
static bool add_source_line(struct script_reader *reader, char *line)
{
    char *trailer = perf_text_trailer(line);
    if (!reader->frames.count || *line != ' ' || !trailer || perf_text_frame(line, trailer))
        return false;
    static const char mark[] = " (inlined)";
    bool is_inlined = trailer - line > (ptrdiff_t)strlen(mark) &&
                      strncmp(trailer - strlen(mark), mark, strlen(mark)) == 0;
    const char *end = trailer - (is_inlined ? strlen(mark) : 0);
    line = text_skip_space(line);
    char *colon = end > line ? memrchr(line, ':', end - line) : NULL;
    char *digits = colon ? colon + 1 : NULL;
    uint64_t number = 0;
    bool has_line = colon && (text_take_number(&digits, 10, &number) || text_take(&digits, "?")) &&
                    digits == end;
    if (!has_line && (end <= line || end[-1] != ']'))
        return false;
    struct listed_frame *frame = &reader->frames.items[reader->frames.count - 1];
    frame->is_inlined |= is_inlined;
    if (has_line && number > 0 && number < UINT32_MAX) {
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
    if (reader->place == IN_NOTHING)
        return true;
    bool is_sample = reader->place == IN_SAMPLE;
    reader->place = IN_NOTHING;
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
    if (!is_sample)
        perf_deferred_add_stack(&reader->deferred, reader->cookie, sample.stack);
    else if (reader->has_cookie)
        perf_deferred_add_hit(&reader->deferred,
                              (struct deferred_hit){ sample, reader->hit, reader->cookie, true });
    else
        return perf_counters_add(&reader->counters, sample, reader->hit, error);
    return true;
}

static bool start_sample(struct script_reader *reader, const struct perf_heading *heading,
                         struct error *error)
{
    struct profile *profile = reader->profile;
    char *trailer = perf_text_trailer(heading->rest);
    if (!trailer)
        return error_set(error, "perf prints brstacksym with no space after a sample's symbol; add "
                                "dso to -F, or leave out brstacksym");
    if (!finish_sample(reader, error))
        return false;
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
    reader->fields = heading->fields;
    reader->place = IN_SAMPLE;
    reader->has_cookie = false;
    char *frame = perf_text_frame(heading->rest, trailer);
    *trailer = '\0';
    reader->has_lone_frame = frame;
    if (frame)
        add_frame(reader, frame);
    return true;
}

static bool add_chain_frame(struct script_reader *reader, char *line, struct error *error)
{
    reader->frames.count -= reader->has_lone_frame && reader->frames.count;
    reader->has_lone_frame = false;
    add_frame(reader, line);
    /* Finishing refuses a stack that is too deep. */
    return reader->frames.count <= LIMIT_STACK_DEPTH || finish_sample(reader, error);
}

/* --header lists the events in the order of perf's command line. */
static void read_comment(struct script_reader *reader, char *line)
{
    if (!text_take(&line, "# event : name = "))
        return;
    const char *end = strstr(line, ", ");
    perf_counters_list(&reader->counters, builder_bytes(reader->profile, line,
                                                        end ? (size_t)(end - line) : strlen(line)));
}

static bool read_unindented_line(struct script_reader *reader, struct line_reader *lines,
                                 char *line, struct error *error)
{
    static const char deferred_mark[] = "DEFERRED CALLCHAIN [cookie: ";
    char *cookie = strstr(line, deferred_mark);
    if (cookie || strstr(line, "PERF_RECORD_") || strstr(line, "\tmetric:")) {
        bool is_sound = finish_sample(reader, error);
        if (cookie && text_take(&cookie, deferred_mark) &&
            text_take_number(&cookie, 16, &reader->cookie))
            reader->place = IN_DEFERRED_CHAIN;
        return is_sound;
    }
    struct perf_heading heading;
    bool is_heading = perf_heading_parse(line, lines, reader->fields, &heading);
    /* A heading of few fields can look like the lines that follow a frame. */
    bool is_sure =
        is_heading &&
        (heading.time_ns || (perf_text_trailer(line) != line &&
                             (heading.tid || (*heading.rest && heading.fields == reader->fields))));
    if (!is_sure && reader->place != IN_NOTHING &&
        (add_source_line(reader, line) || perf_line_is_extra(line)))
        return true;
    if (is_heading)
        return start_sample(reader, &heading, error);
    if (reader->place != IN_NOTHING && perf_text_is_frame(line))
        return add_chain_frame(reader, line, error);
    if (*line == '#')
        read_comment(reader, line);
    else
        lines_skip(lines);
    return true;
}

static bool read_line(struct script_reader *reader, struct line_reader *lines, char *line,
                      struct error *error)
{
    /* Where -F leaves a heading no field, blank lines part the samples. */
    if (!*line)
        return reader->fields || finish_sample(reader, error);
    if (reader->place == IN_NOTHING && !reader->fields && is_padded_chain_frame(line))
        start_sample(reader, &(struct perf_heading){ .rest = strchr(line, '\0') }, error);
    if (reader->place != IN_NOTHING && is_chain_frame(line))
        return add_chain_frame(reader, line, error);
    /* -F brstackinsn lists instructions under their labels, and some records have details. */
    bool is_listing = *line == '\t' && (strchr(line + 1, '\t') ||
                                        (text_ends_with(line, ":") && !strstr(line, "  ")));
    return is_listing || read_unindented_line(reader, lines, line + (*line == '\t'), error);
}

/* A last line without its newline is whole if it goes on to the end of a frame or a heading. */
static bool drop_if_cut(struct script_reader *reader, const struct line_reader *lines, char *line)
{
    if (lines->next != lines->end || lines->end[-1] == lines->terminator || !reader->lists_files ||
        !*line || *line == '#' || text_ends_with(line, ")") || text_ends_with(line, ":"))
        return false;
    const char *trailer = perf_text_trailer(line + (*line == '\t'));
    if (!trailer || *trailer || *line == '|' || add_source_line(reader, line))
        return false;
    builder_note(reader->profile, NOTE_WARNING,
                 "the file ends early, inside line %zu: showing the samples before that",
                 lines->number);
    if (text_is_space(*line) && !reader->has_lone_frame)
        reader->place = IN_NOTHING;
    return true;
}

bool perf_script_read(const struct format_input *input, struct profile *profile,
                      struct error *error)
{
    struct script_reader reader = { .profile = profile, .counters.profile = profile };
    struct line_reader lines = lines_over(input->bytes, input->size);
    bool is_sound = true;
    for (char *line; is_sound && (line = lines_next(&lines));) {
        if (!drop_if_cut(&reader, &lines, line))
            is_sound = read_line(&reader, &lines, line, error);
    }
    is_sound = (is_sound && finish_sample(&reader, error)) ||
               error_prefix(error, "line %zu", lines.number);
    is_sound = is_sound && import_finish_lines(&lines, "a sample or a frame", profile, error);
    is_sound = is_sound && perf_deferred_count(&reader.deferred, &reader.counters, error);
    if (profile->samples.count && !reader.lists_symbols)
        builder_note(profile, NOTE_WARNING,
                     "the text names no functions; run perf script again with -F +ip,+sym");
    perf_deferred_free(&reader.deferred);
    perf_counters_finish(&reader.counters);
    VECTOR_FREE(&reader.frames);
    word_map_free(&reader.process_names);
    lines_free(&lines);
    return is_sound;
}
