#include "tool/decode/jit/perf_map.h"

#include <string.h>

#include "tool/util/text.h"

static int by_size(const void *left_item, const void *right_item)
{
    const struct jit_map_size_record *left = left_item;
    const struct jit_map_size_record *right = right_item;
    return left->rewrites != right->rewrites ? COMPARE(left->rewrites, right->rewrites)
                                             : COMPARE(left->size, right->size);
}

/* Gives each size the first time at which it had been reached, and returns where the sizes of the
 * file's present contents begin. */
static size_t put_in_order(perf_map_growth *growth)
{
    VECTOR_SORT(growth, by_size);
    size_t first = growth->count;
    for (int64_t earliest_ns = INT64_MAX; first > 0; first--) {
        struct jit_map_size_record *step = &growth->items[first - 1];
        if (step->rewrites != growth->items[growth->count - 1].rewrites)
            break;
        step->time_ns = earliest_ns = LESSER(earliest_ns, step->time_ns);
    }
    return first;
}

static bool take_field(char **line, uint64_t *number)
{
    return text_take_number(line, 16, number) && text_is_space(**line);
}

static bool read_line(char *line, int64_t from_ns, struct jit_symbols *symbols)
{
    uint64_t start;
    uint64_t size;
    if (!take_field(&line, &start) || !take_field(&line, &size) || start + size < start)
        return false;
    const char *name = text_skip_space(line);
    jit_symbols_add(symbols,
                    (struct jit_symbol){ .start = start,
                                         .end = start + size,
                                         .from_ns = from_ns,
                                         .name = arena_copy(&symbols->arena, name, strlen(name)),
                                         .may_be_late = true });
    return true;
}

struct jit_flaws perf_map_read(const char *bytes, size_t size, perf_map_growth *growth,
                               struct jit_symbols *symbols)
{
    struct jit_flaws flaws = { 0 };
    size_t step = put_in_order(growth);
    struct line_reader lines = lines_over(bytes, size);
    size_t offset = 0;
    for (char *line; (line = lines_next(&lines)); offset = lines.next - bytes) {
        while (step < growth->count && growth->items[step].size <= offset)
            step++;
        int64_t from_ns = step < growth->count ? growth->items[step].time_ns : JIT_AT_THE_END;
        /* A line without its end may have only half of its name. */
        bool is_whole = lines.next[-1] == lines.terminator;
        if (*line && !(is_whole && read_line(line, from_ns, symbols)))
            jit_flaws_add(&flaws, lines.number);
    }
    if (lines.is_too_long)
        jit_flaws_add(&flaws, lines.number);
    lines_free(&lines);
    return flaws;
}
