/* A symbol's level is the least power of two that its size fits in. Its bucket is the range of
 * that size in which it starts, so an address is covered only from two buckets of each level, and a
 * bucket holds few symbols that do not take each other's place. Rows are sorted by bucket and time.
 */
#include "tool/decode/jit/symbols.h"

enum { LOWEST_LEVEL = 6, HIGHEST_LEVEL = 63, LEVEL_SHIFT = 58 };

struct jit_symbol_row {
    uint64_t bucket;
    int64_t from_ns;
    uint32_t order;
    const struct jit_symbol *symbol;
};

static uint64_t bucket_of(uint64_t address, unsigned level)
{
    return (uint64_t)level << LEVEL_SHIFT | address >> level;
}

struct jit_symbol *jit_symbols_add(struct jit_symbols *symbols, struct jit_symbol symbol)
{
    if (symbol.end <= symbol.start)
        return NULL;
    unsigned level = LOWEST_LEVEL;
    while (level < HIGHEST_LEVEL && (symbol.end - symbol.start - 1) >> level)
        level++;
    struct jit_symbol *copy = arena_allocate(&symbols->arena, sizeof *copy);
    *copy = symbol;
    copy->from_ns = LESSER(symbol.from_ns, JIT_AT_THE_END);
    copy->until_ns = INT64_MAX;
    copy->order = symbols->rows.count + 1;
    VECTOR_PUSH(&symbols->rows, (struct jit_symbol_row){ bucket_of(symbol.start, level),
                                                         copy->from_ns, copy->order, copy });
    symbols->levels |= UINT64_C(1) << level;
    symbols->is_sorted = false;
    return copy;
}

static int by_moment(const struct jit_symbol_row *left, const struct jit_symbol_row *right)
{
    return left->from_ns != right->from_ns ? COMPARE(left->from_ns, right->from_ns)
                                           : COMPARE(left->order, right->order);
}

static int by_bucket(const void *left_item, const void *right_item)
{
    const struct jit_symbol_row *left = left_item;
    const struct jit_symbol_row *right = right_item;
    return left->bucket != right->bucket ? COMPARE(left->bucket, right->bucket)
                                         : by_moment(left, right);
}

/* A JIT that fills its memory upwards leaves nothing to sort. */
static void sort(struct jit_symbols *symbols)
{
    size_t next = 1;
    while (next < symbols->rows.count &&
           by_bucket(&symbols->rows.items[next - 1], &symbols->rows.items[next]) < 0)
        next++;
    if (next < symbols->rows.count)
        VECTOR_SORT(&symbols->rows, by_bucket);
    symbols->is_sorted = true;
}

/* `direction` is 1 for later and -1 for earlier. `best` is NULL, or the row to beat. */
static const struct jit_symbol_row *search_bucket(const struct jit_symbols *symbols,
                                                  const struct jit_symbol_row *wanted,
                                                  uint64_t address, int direction,
                                                  const struct jit_symbol_row *best)
{
    size_t low = 0;
    for (size_t high = symbols->rows.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (by_bucket(&symbols->rows.items[middle], wanted) < (direction > 0))
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low - (direction < 0); i < symbols->rows.count; i += (size_t)direction) {
        const struct jit_symbol_row *row = &symbols->rows.items[i];
        if (row->bucket != wanted->bucket || (best && by_moment(row, best) == direction))
            break;
        if (address >= row->symbol->start && address < row->symbol->end)
            return row;
    }
    return best;
}

static const struct jit_symbol *search(struct jit_symbols *symbols, uint64_t address,
                                       struct jit_symbol_row wanted, int direction)
{
    if (!symbols->is_sorted)
        sort(symbols);
    const struct jit_symbol_row *best = NULL;
    for (uint64_t left = symbols->levels; left; left &= left - 1) {
        unsigned level = (unsigned)__builtin_ctzll(left);
        wanted.bucket = bucket_of(address, level);
        best = search_bucket(symbols, &wanted, address, direction, best);
        wanted.bucket -= address >> level != 0;
        best = search_bucket(symbols, &wanted, address, direction, best);
    }
    return best ? best->symbol : NULL;
}

const struct jit_symbol *jit_symbols_before(struct jit_symbols *symbols, uint64_t address,
                                            int64_t time_ns, uint32_t order)
{
    return search(symbols, address, (struct jit_symbol_row){ 0, time_ns, order, NULL }, -1);
}

const struct jit_symbol *jit_symbols_after(struct jit_symbols *symbols, uint64_t address,
                                           int64_t time_ns, uint32_t order)
{
    return search(symbols, address, (struct jit_symbol_row){ 0, time_ns, order, NULL }, 1);
}

void jit_symbols_free(struct jit_symbols *symbols)
{
    VECTOR_FREE(&symbols->rows);
    arena_free(&symbols->arena);
}

struct numbered_line {
    struct jit_line line;
    uint32_t number;
};

static int by_offset(const void *left_item, const void *right_item)
{
    const struct numbered_line *left = left_item;
    const struct numbered_line *right = right_item;
    return left->line.offset != right->line.offset ? COMPARE(left->line.offset, right->line.offset)
                                                   : COMPARE(left->number, right->number);
}

void jit_symbol_sort_lines(struct jit_symbol *symbol)
{
    uint32_t next = 1;
    while (next < symbol->line_count &&
           symbol->lines[next - 1].offset <= symbol->lines[next].offset)
        next++;
    if (next >= symbol->line_count)
        return;
    struct numbered_line *numbered = memory_allocate(symbol->line_count, sizeof *numbered);
    for (uint32_t i = 0; i < symbol->line_count; i++)
        numbered[i] = (struct numbered_line){ symbol->lines[i], i };
    qsort(numbered, symbol->line_count, sizeof *numbered, by_offset);
    for (uint32_t i = 0; i < symbol->line_count; i++)
        symbol->lines[i] = numbered[i].line;
    free(numbered);
}

const struct jit_line *jit_symbol_line(const struct jit_symbol *symbol, uint64_t address)
{
    size_t low = 0;
    for (size_t high = symbol->line_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbol->lines[middle].offset <= address - symbol->start)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && symbol->lines[low - 1].line ? &symbol->lines[low - 1] : NULL;
}
