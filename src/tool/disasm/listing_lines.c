#include "tool/disasm/visits.h"
#include "tool/util/word_map.h"

/* How far from a line with a cost the function's first and last lines are looked for. */
enum { LONGEST_REACH = 400, CONTEXT_LINES = 2 };

static int by_key(const void *left, const void *right)
{
    return COMPARE(((const struct word_entry *)left)->key, ((const struct word_entry *)right)->key);
}

static size_t indentation(const char *line)
{
    size_t columns = 0;
    for (; *line == ' ' || *line == '\t'; line++)
        columns += *line == ' ' ? 1 : TAB_COLUMNS - columns % TAB_COLUMNS;
    return columns;
}

/* Debug information does not say where a function ends, but its indentation does. */
static uint32_t find_last_line(const struct source_text *source, uint32_t first, uint32_t costly)
{
    const char *head = source_text_line(source, first);
    for (uint32_t number = GREATER(costly, first + 1); head && number - costly < LONGEST_REACH;
         number++) {
        const char *line = source_text_line(source, number);
        if (!line)
            break;
        const char *word = line + strspn(line, " \t");
        if (indentation(line) > indentation(head) || !*word || *word == '#' || *word == '{' ||
            word[strlen(word) - 1] == ':')
            continue;
        if (*word == '}' || strncmp(word, "end", 3) == 0)
            return number;
        if (number > costly && strncmp(word, "rescue", 6) != 0 && strncmp(word, "ensure", 6) != 0)
            return number - 1;
    }
    return costly + CONTEXT_LINES;
}

/* Appends the lines from `first` to `last` that the source has and the file does not have yet. */
static void add_plain_lines(struct listing_file *file, uint32_t first, uint32_t last)
{
    uint64_t next =
        file->lines.count ? file->lines.items[file->lines.count - 1].number + UINT64_C(1) : 1;
    for (uint64_t number = GREATER(first, next); number <= LESSER(last, file->source->lines.count);
         number++)
        VECTOR_PUSH(&file->lines,
                    (struct listing_line){ number, source_text_line(file->source, number) });
}

/* `places` are those of one file, in order, and their values are rows of `costs`. */
static void fill_file(struct listing_file *file, uint32_t first_line,
                      const struct word_entry *places, size_t count,
                      const struct listing_cost *costs)
{
    uint32_t start = (uint32_t)places[0].key;
    start = first_line && first_line <= start ? first_line : start - LESSER(start, CONTEXT_LINES);
    uint32_t number = 0;
    for (size_t i = 0; i < count; i++) {
        number = (uint32_t)places[i].key;
        add_plain_lines(file, start, number - 1);
        VECTOR_PUSH(&file->lines,
                    (struct listing_line){ number, source_text_line(file->source, number),
                                           costs[places[i].value] });
    }
    if (number < file->source->lines.count)
        add_plain_lines(file, number,
                        first_line ? find_last_line(file->source, first_line, number)
                                   : number + CONTEXT_LINES);
}

void listing_add_lines(struct listing *listing, const struct profile *profile,
                       struct sources *sources, visit_vector *visits)
{
    const struct function *function = &profile->functions.items[listing->function];
    struct word_map rows = { 0 };
    VECTOR_EACH(visits, visit) {
        const struct frame *frame = visit->frame;
        visit->row = 0;
        if (!frame->line || (!visit->total && !visit->self))
            continue;
        uint64_t *row =
            word_map_at(&rows, word_pair(frame->file ? frame->file : function->file, frame->line));
        visit->row = *row = *row ? *row : rows.entries.count;
    }
    struct listing_cost *costs = visits_sum(visits, rows.entries.count + 1, false);
    listing->without_line = costs[0];

    VECTOR_SORT(&rows.entries, by_key);
    const struct word_entry *places = rows.entries.items;
    for (size_t first = 0, end = 0; first < rows.entries.count; first = end) {
        string_id path = places[first].key >> 32;
        while (end < rows.entries.count && places[end].key >> 32 == path)
            end++;
        struct listing_file file = { .path = path, .source = sources_get(sources, path) };
        bool is_own = path == function->file;
        fill_file(&file, is_own ? function->first_line : 0, places + first, end - first, costs);
        size_t index = VECTOR_PUSH(&listing->files, file);
        if (is_own) {
            listing->files.items[index] = listing->files.items[0];
            listing->files.items[0] = file;
        }
    }
    free(costs);
    word_map_free(&rows);
}
