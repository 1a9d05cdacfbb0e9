#include "tool/formats/perf_script_line.h"

#include <ctype.h>
#include <string.h>

#include "common/base/clock.h"

#define DIGITS "0123456789"
#define HEXADECIMAL DIGITS "abcdef"

enum field {
    HAS_COMMAND = 1,
    HAS_ID = 2,
    HAS_CPU = 4,
    HAS_TIME = 8,
    HAS_PERIOD = 16,
    HAS_EVENT = 32,
};

/* What perf pads a field to. One blank more stands before each that follows another field. */
enum { COMMAND_WIDTH = 16, ID_WIDTH = 7, OLD_ID_WIDTH = 5, PERIOD_WIDTH = 10, ADDRESS_WIDTH = 16 };
enum { LONGEST_COMMAND = 15, MOST_COMMAND_WORDS = 12, MOST_WORDS = 24 };

/* Of the ways to read a heading, the one with the highest score is taken. */
enum { SCORE_WEAK = 1, SCORE_FIELD = 2, SCORE_PADDING = 3, SCORE_TIME = 4, SCORE_USUAL = 100 };

static struct perf_word next_word(char *text)
{
    char *start = text_skip_space(text);
    size_t size = 0;
    while (start[size] && !text_is_space(start[size]))
        size++;
    return (struct perf_word){ start, size, start + size - text };
}

static char *end_of(struct perf_word word)
{
    return word.text + word.size;
}

static bool is_made_of(struct perf_word word, const char *characters)
{
    return word.size > 0 && strspn(word.text, characters) >= word.size;
}

/* A 9 in `shape` stands for one digit or more. */
static bool has_shape(struct perf_word word, const char *shape)
{
    const char *next = word.text;
    for (; *shape; shape++) {
        size_t length = *shape != '9' && *next == *shape;
        while (*shape == '9' && text_is_digit(next[length]))
            length++;
        if (length == 0)
            return false;
        next += length;
    }
    return next == end_of(word);
}

static bool is_address_column(struct perf_word word)
{
    return word.width > ADDRESS_WIDTH && word.size <= ADDRESS_WIDTH &&
           is_made_of(word, HEXADECIMAL) && (word.size == 1 || word.text[0] != '0');
}

bool perf_text_is_frame(const char *text)
{
    char *next = (char *)text;
    uint64_t address;
    return text_take_number(&next, 16, &address) && (!*next || *next == ' ');
}

/* A branch reads FROM/TO/P/X/A/CYCLES, with dashes for the flags that it lacks. */
static const char *find_branch_flags(const char *text)
{
    for (const char *slash = text; (slash = strchr(slash, '/')); slash++) {
        size_t length = strspn(slash + 1, "PMN-");
        const char *next = slash + 1 + length;
        if (length && next[0] == '/' && (next[1] == 'X' || next[1] == '-') && next[2] == '/' &&
            (next[3] == 'A' || next[3] == '-') && next[4] == '/')
            return slash;
    }
    return NULL;
}

/* Branches by symbol follow the frame without a blank, so only its file shows where it ends. */
static char *find_branches(char *text, const char *flags)
{
    size_t depth = 0;
    for (char *next = text; next < flags; next++) {
        if (!depth && strncmp(next, " 0x", 3) == 0)
            return next;
        if (*next == '(' && (depth || (next > text && next[-1] == ' ' && strchr("/[", next[1]))))
            depth++;
        else if (*next == ')' && depth && --depth == 0)
            return next + 1;
    }
    return NULL;
}

static struct perf_word word_before(char *text, char *end)
{
    char *start = end;
    while (start > text && !text_is_space(start[-1]))
        start--;
    char *blanks = start;
    while (blanks > text && text_is_space(blanks[-1]))
        blanks--;
    return (struct perf_word){ start, end - start, end - blanks };
}

static bool is_page_size(struct perf_word word)
{
    static const char *const shapes[] = { "N/A", "9B", "9K", "9M", "9G" };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (has_shape(word, shapes[i]))
            return word.width == word.size + 1;
    }
    return false;
}

char *perf_text_trailer(char *text)
{
    static const char *const marks[] = { " ABI:", " ilen: ", " insn:", "\t" };
    const char *flags = find_branch_flags(text);
    char *end = flags ? find_branches(text, flags) : text + strlen(text);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        char *mark = strstr(text, marks[i]);
        end = mark && (end ? mark < end : mark < flags) ? mark : end;
    }
    /* The target of a sampled branch. */
    char *arrow = end ? strstr(text, " => ") : NULL;
    if (arrow && arrow < end && is_address_column(next_word(arrow + strlen(" =>"))))
        end = arrow;
    while (end) {
        struct perf_word last = word_before(text, end);
        bool is_physical_address = last.width == ADDRESS_WIDTH && last.size < ADDRESS_WIDTH &&
                                   is_made_of(last, HEXADECIMAL);
        if (!is_page_size(last) && !is_physical_address && (last.size || !last.width))
            break;
        end -= last.width;
    }
    return end;
}

bool perf_line_is_extra(char *line)
{
    struct perf_word first = next_word(line);
    bool is_bpf_output = text_take(&(char *){ line }, "BPF ") ||
                         (first.width > ADDRESS_WIDTH + first.size && end_of(first)[-1] == ':');
    bool is_source_code = *line == '|' && text_is_digit(line[1]);
    return is_bpf_output || is_source_code || find_branch_flags(line) ||
           perf_text_trailer(line) == line;
}

/* Of several columns of numbers it is the last. Text that has lost its padding has only one. */
char *perf_text_frame(char *rest, const char *trailer)
{
    char *frame = NULL;
    for (struct perf_word word = next_word(rest); word.size && end_of(word) <= trailer;
         word = next_word(end_of(word))) {
        bool is_first = end_of(word) == rest + word.width;
        bool is_last = end_of(word) == trailer;
        /* The address of code has a second blank before it, unlike that of data or a weight. */
        if (is_first && is_last && *rest && word.width == ADDRESS_WIDTH + 1 && word.size < 4)
            break;
        if ((is_address_column(word) || (is_first && is_made_of(word, HEXADECIMAL))) &&
            (is_last || end_of(word)[1] != '|'))
            frame = word.text;
    }
    return frame;
}

static bool take_id(char **text, uint32_t *id)
{
    uint64_t number = 0;
    bool is_taken = text_take(text, "-1") || text_take_number(text, 10, &number);
    *id = number;
    return is_taken;
}

static bool is_cpu(struct perf_word word)
{
    return has_shape(word, "[9]") || has_shape(word, "[-9]");
}

static bool is_event(struct perf_word word)
{
    return word.size > 1 && end_of(word)[-1] == ':' && isalnum((uint8_t)word.text[0]) &&
           strspn(word.text, DIGITS ".:") < word.size;
}

/* Returns its score, which is 0 when the word is no id. */
static int parse_ids(const struct perf_word *word, bool starts_line, struct perf_heading *heading)
{
    char *next = word->text;
    uint32_t pid = 0;
    uint32_t tid;
    if (!word->size || !take_id(&next, &tid))
        return 0;
    size_t width = word->width - (end_of(*word) - next) - !starts_line;
    int padding_score = word->width > word->size + 1 ? SCORE_PADDING : SCORE_WEAK;
    bool is_pair = *next == '/';
    if (is_pair) {
        next++;
        pid = tid;
        if (!take_id(&next, &tid))
            return 0;
    }
    bool is_other_field = width == PERIOD_WIDTH || width == COMMAND_WIDTH ||
                          width == ADDRESS_WIDTH + 1 || (width > ADDRESS_WIDTH && !starts_line);
    if (next != end_of(*word) ||
        (is_other_field && !is_pair && !is_cpu(word[1]) && !has_shape(word[1], "9.9:")))
        return 0;
    heading->pid = pid;
    heading->tid = tid;
    return SCORE_FIELD + (width == ID_WIDTH || width == OLD_ID_WIDTH ? padding_score : 0);
}

static int64_t parse_time(char *text)
{
    uint64_t seconds;
    if (!text_take_number(&text, 10, &seconds) || seconds >= UINT32_MAX)
        return 0;
    int64_t time_ns = (int64_t)seconds * NS_PER_SECOND;
    for (int64_t scale = NS_PER_SECOND / 10; text_is_digit(*++text); scale /= 10)
        time_ns += (*text - '0') * scale;
    return GREATER(time_ns, 1);
}

/* Without its padding, a period is told from an address by what follows: no name does. */
static bool is_period(const struct perf_word *word, bool starts_line)
{
    if (!is_made_of(*word, DIGITS) || (starts_line && word->width == COMMAND_WIDTH))
        return false;
    return is_event(word[1]) || word->width - !starts_line == PERIOD_WIDTH ||
           (word->width <= ADDRESS_WIDTH && (!word[1].size || is_made_of(word[1], HEXADECIMAL)));
}

static bool has_padded_command(const struct perf_heading *heading, const char *line)
{
    return *line == ' ' && end_of(heading->command) == line + COMMAND_WIDTH;
}

/* Reads the fields after a command of `count` words, and returns their score. */
static int parse_fields(char *line, const struct perf_word *words, size_t count,
                        struct perf_heading *heading)
{
    const struct perf_word *word = words + count;
    *heading = (struct perf_heading){ count ? HAS_COMMAND : 0, { words->text }, { line } };
    heading->command.size = count ? (size_t)(end_of(word[-1]) - words->text) : 0;
    int score = parse_ids(word, !count, heading);
    heading->fields |= score ? HAS_ID : 0;
    word += score > 0;
    if (is_cpu(*word)) {
        heading->fields |= HAS_CPU;
        score += SCORE_FIELD;
        word++;
    }
    if (score && word->size <= 4 && is_made_of(*word, "KUHGgMESp")) {
        score += SCORE_WEAK;
        word++;
    }
    if (has_shape(word[0], "9-9-9") && has_shape(word[1], "9:9:9.9")) {
        score += SCORE_TIME;
        word += 2;
    }
    if (has_shape(*word, "9.9:")) {
        heading->fields |= HAS_TIME;
        heading->time_ns = parse_time(word++->text);
        score += SCORE_TIME;
    }
    if (is_period(word, word == words)) {
        /* Tracepoints have none, and after a time it cannot be mistaken. */
        heading->fields |= heading->fields & HAS_TIME ? 0 : HAS_PERIOD;
        text_take_number(&(char *){ word++->text }, 10, &heading->period);
        score += SCORE_FIELD;
    }
    if (is_event(*word)) {
        heading->fields |= HAS_EVENT;
        heading->event = *word++;
        heading->event.size--;
        score += SCORE_FIELD;
    }
    heading->rest = word > words ? end_of(word[-1]) : line;
    return score + (has_padded_command(heading, line) ? SCORE_PADDING : count ? SCORE_WEAK : 0);
}

static bool precedes_frame(const struct line_reader *lines)
{
    char start[ADDRESS_WIDTH + 3] = "";
    memcpy(start, lines->next, LESSER((size_t)(lines->end - lines->next), sizeof start - 1));
    start[strcspn(start, "\r\n")] = '\0';
    return *start == '\t' && perf_text_is_frame(start) && next_word(start).size > 3;
}

/* A number in a column could as well be the count of folded stacks, but for a name after it. */
static bool has_sure_frame(const struct perf_heading *heading)
{
    const char *trailer = perf_text_trailer(heading->rest);
    char *frame = trailer ? perf_text_frame(heading->rest, trailer) : NULL;
    if (!frame)
        return !trailer;
    struct perf_word address = word_before(heading->rest, end_of(next_word(frame)));
    if ((heading->fields & HAS_ID) && (heading->fields & HAS_EVENT))
        return address.size > 3;
    return is_address_column(address) && (*end_of(address) || !is_made_of(address, DIGITS));
}

/* The fewer fields a heading has, the more must show that the line is not some other text. */
static bool is_credible(const struct perf_heading *heading, const char *line,
                        const struct line_reader *lines, unsigned usual_fields)
{
    unsigned fields = heading->fields;
    bool has_colon = fields & (HAS_TIME | HAS_EVENT);
    if (heading->command.size > LONGEST_COMMAND &&
        (!(fields & HAS_ID) || !has_colon || *line == '#'))
        return false;
    if (((fields & HAS_TIME) && (fields & (HAS_ID | HAS_CPU | HAS_EVENT))) ||
        (has_colon && fields == usual_fields))
        return true;
    struct perf_word after = next_word(heading->rest);
    bool ends_at_field = has_colon || !after.size || after.width > after.size + 1 ||
                         is_address_column(after) || *after.text == '/';
    if (!ends_at_field || (!fields && usual_fields))
        return false;
    bool precedes_blank = lines->next == lines->end || *lines->next == '\n' || *lines->next == '\r';
    bool is_bare = !after.size && *line != '#' &&
                   (((fields & HAS_ID) && has_colon) || (fields == usual_fields && precedes_blank));
    return has_sure_frame(heading) ||
           (fields && (has_padded_command(heading, line) || is_bare || precedes_frame(lines)));
}

bool perf_heading_parse(char *line, const struct line_reader *lines, unsigned usual_fields,
                        struct perf_heading *heading)
{
    /* For a guest's samples, -F machine_pid,vcpu comes first. */
    uint64_t number;
    for (char *next = line; (text_take(&next, "VM:") || text_take(&next, "VCPU:")) &&
                            text_take_number(&next, 10, &number) && *next == ' ';)
        line = next + 1;
    struct perf_word words[MOST_WORDS];
    for (size_t i = 0; i < MOST_WORDS; i++)
        words[i] = next_word(i ? end_of(words[i - 1]) : line);
    int best = -1;
    for (size_t count = 0; count <= MOST_COMMAND_WORDS; count++) {
        struct perf_heading reading;
        int score = parse_fields(line, words, count, &reading);
        score += reading.fields && reading.fields == usual_fields ? SCORE_USUAL : 0;
        if (score > best && is_credible(&reading, line, lines, usual_fields)) {
            best = score;
            *heading = reading;
        }
        bool is_settled =
            best >= SCORE_USUAL && (has_padded_command(heading, line) || !*heading->rest);
        if (is_settled || !words[count].size || is_address_column(words[count]))
            break;
    }
    return best >= 0;
}
