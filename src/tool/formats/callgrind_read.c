/* Callgrind's format, which Cachegrind, Xdebug and ruby-prof write too: each function's own costs
 * by place, and the cost of each call. It has no stacks. */
#include <inttypes.h>
#include <string.h>

#include "tool/formats/callgrind.h"
#include "tool/formats/import.h"
#include "tool/model/facts.h"
#include "tool/util/file.h"
#include "tool/util/text.h"
#include "tool/util/units.h"
#include "tool/util/word_map.h"

enum name_kind { NAME_OBJECT, NAME_FILE, NAME_FUNCTION };
enum { MOST_POSITIONS = 3 };

/* What the next line of numbers is about. */
enum pending { PENDING_SELF, PENDING_CALL, PENDING_JUMP };

struct callgrind_reader {
    struct profile *profile;
    struct line_reader lines;
    struct error *error;
    struct word_map names; /* (kind, number) to a string */
    bool has_looked_ahead;
    struct word_map units; /* an event's name to its unit */

    /* From the header. */
    VECTOR(uint32_t) columns; /* the metric of each cost */
    size_t position_count;
    int line_position;
    int address_position;
    uint32_t pid;
    uint32_t tid;
    string_id command;
    bool counts_calls;
    bool has_calls_event;
    bool ends_with_totals; /* as the files of this creator do */
    bool has_totals;

    uint64_t positions[MOST_POSITIONS];
    module_id module;
    string_id function_file;
    string_id file;
    frame_id function; /* its frame without a place */
    thread_id thread;
    module_id callee_module;
    string_id callee_file;
    frame_id callee;
    int64_t calls;
    enum pending pending;
    uint64_t part_total; /* of the first cost */
};

/* The length of the key in "KEY=" or "KEY:", or 0. */
static size_t key_length(const char *line)
{
    size_t length = 0;
    while (line[length] >= 'a' && line[length] <= 'z')
        length++;
    return line[length] == '=' || line[length] == ':' ? length : 0;
}

bool callgrind_detect(const struct format_input *input)
{
    struct line_reader lines = import_first_lines(input);
    bool is_found = false;
    for (char *line; !is_found && lines.number < 1000 && (line = lines_next(&lines));) {
        is_found = text_take(&line, "# callgrind format") ||
                   text_take(&line, "creator: callgrind") ||
                   (text_take(&line, "events:") && text_is_space(*line) &&
                    !text_is_digit(*text_skip_space(line)));
    }
    lines_free(&lines);
    return is_found;
}

static bool take_name_number(char **text, uint64_t *number)
{
    return text_take(text, "(") && text_take_number(text, 10, number) && text_take(text, ")");
}

/* Some writers use a number before the line that defines it. */
static void look_ahead_for_names(struct callgrind_reader *reader)
{
    struct line_reader lines =
        lines_over(reader->lines.next, reader->lines.end - reader->lines.next);
    for (char *line; (line = lines_next(&lines));) {
        line = text_skip_space(line);
        size_t length = key_length(line);
        char *rest = line + length + 1;
        uint64_t number;
        if (length < 2 || line[length] != '=' || !take_name_number(&rest, &number) || !*rest)
            continue;
        /* The keys end in ob, in fn, or in fl, fi and fe. */
        char last = line[length - 1];
        enum name_kind kind = last == 'b' ? NAME_OBJECT : last == 'n' ? NAME_FUNCTION : NAME_FILE;
        uint64_t *name = word_map_at(&reader->names, number << 2 | kind);
        *name = *name ? *name : builder_string(reader->profile, text_skip_space(rest));
    }
    lines_free(&lines);
    reader->has_looked_ahead = true;
}

/* "(7) name" defines a number, "(7)" uses it, and anything else is the name itself. */
static bool read_name(struct callgrind_reader *reader, enum name_kind kind, char *text,
                      string_id *name)
{
    char *rest = text;
    uint64_t number;
    if (!take_name_number(&rest, &number)) {
        *name = builder_string(reader->profile, text_skip_space(text));
    } else if (*rest) {
        *name = builder_string(reader->profile, text_skip_space(rest));
        *word_map_at(&reader->names, number << 2 | kind) = *name;
    } else {
        if (!word_map_find(&reader->names, number << 2 | kind) && !reader->has_looked_ahead)
            look_ahead_for_names(reader);
        const uint64_t *known = word_map_find(&reader->names, number << 2 | kind);
        if (!known)
            return lines_fail(&reader->lines, reader->error,
                              "the name (%" PRIu64 ") is defined nowhere in the file", number);
        *name = *known;
    }
    if (strcmp(profile_string(reader->profile, *name), CALLGRIND_UNKNOWN) == 0 &&
        kind != NAME_FUNCTION)
        *name = 0;
    return true;
}

static frame_id function_frame(struct profile *profile, string_id name, module_id module,
                               string_id file)
{
    struct function function = import_function_named(profile, name);
    function.module = module;
    function.file = file;
    return import_frame(profile, function, (struct frame){ 0 });
}

/* The values of "the callee's module" and "the callee's file" when no line gave them. */
#define AS_CALLER UINT32_MAX

static bool read_function(struct callgrind_reader *reader, bool is_callee, char *value)
{
    string_id name = 0;
    if (!read_name(reader, NAME_FUNCTION, value, &name))
        return false;
    if (is_callee) {
        module_id module =
            reader->callee_module == AS_CALLER ? reader->module : reader->callee_module;
        string_id file = reader->callee_file == AS_CALLER ? reader->file : reader->callee_file;
        reader->callee = function_frame(reader->profile, name, module, file);
    } else {
        reader->file = reader->function_file;
        reader->function = function_frame(reader->profile, name, reader->module, reader->file);
    }
    reader->callee_module = reader->callee_file = AS_CALLER;
    return true;
}

static bool read_module(struct callgrind_reader *reader, char *value, module_id *module)
{
    string_id path = 0;
    if (!read_name(reader, NAME_OBJECT, value, &path))
        return false;
    *module = import_module(reader->profile, profile_string(reader->profile, path), "");
    return true;
}

static bool read_call(struct callgrind_reader *reader, char *value)
{
    uint64_t calls;
    if (!text_take_number(&value, 10, &calls) || calls > INT64_MAX / 2)
        return lines_fail(&reader->lines, reader->error, "calls= lacks a count below 2^62");
    if (!reader->callee)
        return lines_fail(&reader->lines, reader->error, "calls= comes before any cfn=");
    reader->calls = reader->counts_calls ? (int64_t)calls : 0;
    reader->pending = PENDING_CALL;
    return true;
}

static bool read_assignment(struct callgrind_reader *reader, const char *key, char *value)
{
    string_id unused;
    if (strcmp(key, "fn") == 0 || strcmp(key, "cfn") == 0)
        return read_function(reader, *key == 'c', value);
    if (strcmp(key, "calls") == 0)
        return read_call(reader, value);
    if (strcmp(key, "fi") == 0 || strcmp(key, "fe") == 0)
        return read_name(reader, NAME_FILE, value, &reader->file);
    if (strcmp(key, "cfi") == 0 || strcmp(key, "cfl") == 0)
        return read_name(reader, NAME_FILE, value, &reader->callee_file);
    if (strcmp(key, "ob") == 0 || strcmp(key, "cob") == 0)
        return read_module(reader, value, *key == 'c' ? &reader->callee_module : &reader->module);
    if (strcmp(key, "jfi") == 0 || strcmp(key, "jfn") == 0)
        return read_name(reader, key[2] == 'i' ? NAME_FILE : NAME_FUNCTION, value, &unused);
    if (strcmp(key, "fl") == 0) {
        bool is_sound = read_name(reader, NAME_FILE, value, &reader->function_file);
        reader->file = reader->function_file;
        return is_sound;
    }
    if (strcmp(key, "jump") == 0 || strcmp(key, "jcnd") == 0)
        reader->pending = PENDING_JUMP;
    else
        lines_skip(&reader->lines);
    return true;
}

static char *next_word(char **text)
{
    char *word = text_skip_space(*text);
    *text = word + strcspn(word, " \t");
    if (**text)
        *(*text)++ = '\0';
    return *word ? word : NULL;
}

static bool read_events(struct callgrind_reader *reader, char *value)
{
    struct profile *profile = reader->profile;
    reader->columns.count = 0;
    for (const char *name; (name = next_word(&value));) {
        if (reader->columns.count == PROFILE_MAX_METRICS - 1 ||
            (profile_find_metric(profile, name) < 0 &&
             profile->metrics.count >= PROFILE_MAX_METRICS - 1))
            return lines_fail(&reader->lines, reader->error,
                              "there are more events than the limit of %d",
                              PROFILE_MAX_METRICS - 1);
        const uint64_t *declared = word_map_find(&reader->units, builder_string(profile, name));
        const char *unit = text_ends_with(name, "(bytes)") ? UNIT_BYTES : UNIT_COUNT;
        unit = declared ? profile_string(profile, *declared) : unit;
        uint32_t flags = reader->counts_calls ? METRIC_EXACT : 0;
        VECTOR_PUSH(&reader->columns, builder_metric(profile, name, unit, flags));
        reader->has_calls_event |= strcmp(name, "calls") == 0;
    }
    return true;
}

/* chiri gives an event's unit at the end of its long name. */
static void read_event(struct callgrind_reader *reader, char *value)
{
    const char *unit = text_ends_with(value, "(" UNIT_BYTES ")") ? UNIT_BYTES : NULL;
    unit = text_ends_with(value, "(" UNIT_NANOSECONDS ")") ? UNIT_NANOSECONDS : unit;
    const char *name = next_word(&value);
    if (name && unit) {
        string_id key = builder_string(reader->profile, name);
        *word_map_at(&reader->units, key) = builder_string(reader->profile, unit);
    }
}

static bool read_position_kinds(struct callgrind_reader *reader, char *value)
{
    reader->line_position = reader->address_position = -1;
    reader->position_count = 0;
    for (const char *kind; (kind = next_word(&value)); reader->position_count++) {
        if (reader->position_count == MOST_POSITIONS)
            return lines_fail(&reader->lines, reader->error, "there are too many positions");
        if (strcmp(kind, "line") == 0)
            reader->line_position = (int)reader->position_count;
        else if (strcmp(kind, "instr") == 0 || strcmp(kind, "addr") == 0)
            reader->address_position = (int)reader->position_count;
    }
    return true;
}

static void check_totals(struct callgrind_reader *reader, char *value)
{
    uint64_t total;
    if (text_take_number(&value, 10, &total) && total != reader->part_total)
        builder_note(reader->profile, NOTE_WARNING,
                     "line %zu gives a total of %" PRIu64 ", but the costs before it add up to "
                     "%" PRIu64 "; the file was changed or damaged",
                     reader->lines.number, total, reader->part_total);
    reader->part_total = 0;
    reader->has_totals = true;
}

static bool read_header(struct callgrind_reader *reader, const char *key, char *value)
{
    uint64_t number = 0;
    char *rest = value;
    text_take_number(&rest, 10, &number);
    if (strcmp(key, "events") == 0)
        return read_events(reader, value);
    if (strcmp(key, "positions") == 0)
        return read_position_kinds(reader, value);
    if (strcmp(key, "version") == 0)
        return number < 2 || lines_fail(&reader->lines, reader->error,
                                        "version %" PRIu64 " of the format is unknown", number);
    if (strcmp(key, "event") == 0) {
        read_event(reader, value);
    } else if (strcmp(key, "totals") == 0) {
        check_totals(reader, value);
    } else if (strcmp(key, "pid") == 0 || strcmp(key, "thread") == 0) {
        *(*key == 'p' ? &reader->pid : &reader->tid) = number;
        reader->thread = 0;
    } else if (strcmp(key, "cmd") == 0) {
        facts_set_text(reader->profile, FACT_COMMAND, value);
        const char *program = next_word(&value);
        reader->command = builder_string(reader->profile, program ? file_base_name(program) : "");
    } else if (strcmp(key, "creator") == 0) {
        reader->ends_with_totals = text_take(&value, "callgrind-") || text_take(&value, "chiri");
    } else if (strcmp(key, "desc") == 0) {
        reader->counts_calls &= strcmp(value, CALLGRIND_UNCOUNTED) != 0;
    } else if (strcmp(key, "part") != 0 && strcmp(key, "summary") != 0) {
        lines_skip(&reader->lines);
    }
    return true;
}

static bool take_number(char **text, uint64_t *number)
{
    bool is_hexadecimal = (*text)[0] == '0' && (*text)[1] == 'x';
    return text_is_digit(**text) && text_take_number(text, is_hexadecimal ? 16 : 10, number) &&
           (!**text || text_is_space(**text));
}

static bool take_position(char **text, uint64_t *position)
{
    *text = text_skip_space(*text);
    char sign = **text;
    *text += sign == '*' || sign == '+' || sign == '-';
    uint64_t number = 0;
    if (sign != '*' && !take_number(text, &number))
        return false;
    if (text_is_digit(sign))
        *position = number;
    else
        *position += sign == '-' ? -number : number;
    return true;
}

/* Missing costs are 0. Xdebug's may be negative, and old versions of Cachegrind write 0 as ".". */
static bool take_costs(char *text, size_t count, int64_t *costs)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t number = 0;
        bool is_negative = text_take(&text, "-");
        text = text_skip_space(text);
        if (*text && !text_take(&text, ".") && !take_number(&text, &number))
            return false;
        number = LESSER(number, INT64_MAX);
        costs[i] = is_negative ? -(int64_t)number : (int64_t)number;
    }
    return true;
}

static uint32_t sample_at(struct callgrind_reader *reader, frame_id frame)
{
    struct profile *profile = reader->profile;
    if (!reader->thread && (reader->pid || reader->tid)) {
        process_id process =
            builder_process(profile, (struct process){ reader->pid, reader->command });
        uint32_t tid = reader->tid ? reader->tid : reader->pid;
        reader->thread = builder_thread(profile, (struct thread){ process, tid, reader->command });
    }
    return builder_sample(profile,
                          (struct sample){ builder_stack(profile, 0, frame), reader->thread });
}

static frame_id current_frame(struct callgrind_reader *reader)
{
    struct frame frame = reader->profile->frames.items[reader->function];
    frame.file = reader->file;
    if (reader->line_position >= 0 && reader->positions[reader->line_position] <= INT32_MAX)
        frame.line = reader->positions[reader->line_position];
    if (reader->address_position >= 0)
        frame.address = reader->positions[reader->address_position];
    return builder_frame(reader->profile, frame);
}

static bool add_call(struct callgrind_reader *reader, const int64_t *costs)
{
    struct profile *profile = reader->profile;
    frame_id caller = current_frame(reader);
    uint32_t edge = builder_edge(profile, caller, profile->frames.items[reader->callee].function);
    for (size_t i = 0; i < reader->columns.count; i++)
        builder_add_to_edge(profile, edge, reader->columns.items[i], costs[i]);
    profile->edges.items[edge].calls += reader->calls;
    if (profile->edges.items[edge].calls > INT64_MAX / 2)
        return lines_fail(&reader->lines, reader->error, "the calls add up to more than 2^62");
    if (reader->calls && !reader->has_calls_event) {
        uint32_t metric =
            builder_metric(profile, "calls", UNIT_COUNT, METRIC_EXACT | METRIC_COUNTS_CALLS);
        builder_add_to_edge(profile, edge, metric, reader->calls);
        builder_add_to_sample(profile, sample_at(reader, reader->callee), metric, reader->calls);
    }
    return true;
}

static bool read_costs(struct callgrind_reader *reader, char *line)
{
    uint64_t positions[MOST_POSITIONS];
    memcpy(positions, reader->positions, sizeof positions);
    int64_t costs[PROFILE_MAX_METRICS];
    enum pending pending = reader->pending;
    reader->pending = PENDING_SELF;
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < reader->position_count; i++)
        is_sound = take_position(&line, &positions[i]);
    if (!is_sound || !take_costs(line, reader->columns.count, costs)) {
        lines_skip(&reader->lines);
        return true;
    }
    memcpy(reader->positions, positions, sizeof positions);
    if (!reader->columns.count || !reader->function)
        return lines_fail(&reader->lines, reader->error, "costs come before any %s",
                          reader->columns.count ? "fn=" : "events:");
    if (pending == PENDING_CALL)
        return add_call(reader, costs);
    if (pending == PENDING_JUMP && !*text_skip_space(line))
        return true;
    uint32_t sample = sample_at(reader, current_frame(reader));
    for (size_t i = 0; i < reader->columns.count; i++)
        builder_add_to_sample(reader->profile, sample, reader->columns.items[i], costs[i]);
    reader->part_total += costs[0];
    reader->has_totals = false;
    return true;
}

static bool read_line(struct callgrind_reader *reader, char *line)
{
    if (!*line || *line == '#')
        return true;
    if (text_is_digit(*line) || *line == '+' || *line == '-' || *line == '*')
        return read_costs(reader, line);
    size_t length = key_length(line);
    if (!length) {
        lines_skip(&reader->lines);
        return true;
    }
    bool is_header = line[length] == ':';
    line[length] = '\0';
    char *value = text_skip_space(line + length + 1);
    return is_header ? read_header(reader, line, value) : read_assignment(reader, line, value);
}

static bool finish(struct callgrind_reader *reader)
{
    if (!import_finish_lines(&reader->lines, "in callgrind's format", reader->profile,
                             reader->error))
        return false;
    if (!reader->columns.count)
        return lines_fail(&reader->lines, reader->error,
                          "the file ends early, before an events: line; copy it again");
    if (reader->pending == PENDING_CALL || (reader->ends_with_totals && !reader->has_totals))
        builder_note(reader->profile, NOTE_WARNING,
                     "the file ends early, at line %zu: showing the costs before that",
                     reader->lines.number);
    return true;
}

bool callgrind_read(const struct format_input *input, struct profile *profile, struct error *error)
{
    struct callgrind_reader reader = {
        .profile = profile,
        .lines = lines_over(input->bytes, input->size),
        .error = error,
        .position_count = 1,
        .address_position = -1,
        .counts_calls = true,
        .callee_module = AS_CALLER,
        .callee_file = AS_CALLER,
    };
    profile->has_edges_only = true;
    bool is_sound = true;
    for (char *line; is_sound && (line = lines_next(&reader.lines));)
        is_sound = read_line(&reader, text_skip_space(line));
    is_sound = is_sound && finish(&reader);
    VECTOR_FREE(&reader.columns);
    word_map_free(&reader.units);
    word_map_free(&reader.names);
    lines_free(&reader.lines);
    return is_sound;
}
