#include "common/python/lines.h"

enum { MAX_TABLE_BYTES = 1 << 20, PIECE_BYTES = 128, INSTRUCTION_BYTES = 2 };

struct table {
    struct stack_window *memory;
    uintptr_t next;
    uintptr_t end;
    size_t position;
    size_t size;
    uint8_t piece[PIECE_BYTES];
};

/* -1 at the end. */
static int next_byte(struct table *table)
{
    if (table->position == table->size) {
        size_t size = LESSER((size_t)PIECE_BYTES, table->end - table->next);
        if (size == 0 || !window_read(table->memory, table->next, table->piece, size))
            return -1;
        table->next += size;
        table->size = size;
        table->position = 0;
    }
    return table->piece[table->position++];
}

/* Python 3.10: pairs of a size and a change of the line. */
static int64_t search_pairs(struct table *table, int64_t line, size_t offset)
{
    for (size_t end = 0; end <= offset;) {
        int size = next_byte(table);
        int change = next_byte(table);
        if (change < 0)
            return -1;
        end += (size_t)size;
        line += (int8_t)change == INT8_MIN ? 0 : (int8_t)change;
    }
    return line;
}

/* Six bits in each byte, low ones first, and the sign in the lowest. */
static int64_t next_signed(struct table *table)
{
    enum { BITS = 6, MORE = 1 << BITS };
    uint64_t value = 0;
    int byte = MORE;
    for (unsigned shift = 0; byte >= 0 && (byte & MORE) && shift < 32; shift += BITS) {
        byte = next_byte(table);
        value |= (uint64_t)(byte & (MORE - 1)) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: only the first byte of an entry has its top bit set, and has its form and size. */
static int64_t search_locations(struct table *table, int64_t line, size_t offset)
{
    enum { FIRST = 0x80, SAME_LINE = 10, TWO_LINES_ON = 12, NO_COLUMNS = 13, LONG = 14 };
    for (size_t end = 0; end <= offset;) {
        int byte = next_byte(table);
        if (byte < 0)
            return -1;
        if (!(byte & FIRST))
            continue;
        int form = byte >> 3 & 15;
        end += ((size_t)(byte & 7) + 1) * INSTRUCTION_BYTES;
        if (form == NO_COLUMNS || form == LONG)
            line += next_signed(table);
        else if (form >= SAME_LINE && form <= TWO_LINES_ON)
            line += form - SAME_LINE;
    }
    return line;
}

uint32_t python_line_find(const struct python_target *target, struct stack_window *memory,
                          uintptr_t table, uint32_t first_line, size_t offset)
{
    struct table bytes = { .memory = memory, .next = table + PYTHON_BYTES_DATA };
    size_t size = python_read_word(memory, table + PYTHON_OBJECT_LENGTH);
    bytes.end = bytes.next + LESSER(size, (size_t)MAX_TABLE_BYTES);
    int64_t line = python_is_at_least(target, 11) ? search_locations(&bytes, first_line, offset)
                                                  : search_pairs(&bytes, first_line, offset);
    /* A module begins on line 0. */
    line = line ? line : first_line;
    return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}
