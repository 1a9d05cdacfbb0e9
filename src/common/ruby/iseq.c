#include "common/ruby/iseq.h"

#include "common/ruby/objects.h"

/* The index of a line table counts the entries that start at or before each word of bytecode. The
 * first words have their counts packed; for the rest there is one bit a word, in counted blocks. */
enum { PACKED_WORDS = 54, COUNTS_PER_PACK = 9, PACKED_BITS = 7, PART_BITS = 9, BLOCK_WORDS = 512 };

struct index_block {
    uint32_t count_before;
    uint64_t counts_of_parts;
    uint64_t parts[BLOCK_WORDS / 64];
};

#define FIELD(type, bytes, offset) (*(const type *)((const char *)(bytes) + (offset)))

bool ruby_iseq_read(const struct ruby_target *target, struct stack_window *memory, ruby_value value,
                    struct ruby_iseq *iseq)
{
    typedef uint32_t __attribute__((may_alias)) half_word;
    struct ruby_object object;
    uintptr_t body[RUBY_BODY_FIRST_LINE / sizeof(uintptr_t) + 1];
    if (!ruby_read_object(memory, value, &object) ||
        (object.flags & RUBY_INTERNAL_MASK) != RUBY_INTERNAL_ISEQ ||
        !ruby_is_pointer(object.fields[0]) ||
        !window_read(memory, object.fields[0], body, sizeof body))
        return false;
    int32_t first_line = (int32_t)FIELD(half_word, body, RUBY_BODY_FIRST_LINE);
    *iseq = (struct ruby_iseq){
        .bytecode.start = FIELD(uintptr_t, body, RUBY_BODY_CODE),
        .bytecode.line_table = object.fields[0] + target->layout.body_line_table,
        .bytecode.word_count = FIELD(half_word, body, RUBY_BODY_WORD_COUNT),
        .bytecode.first_line = (uint32_t)GREATER(first_line, 0) >> target->layout.has_tagged_line,
        .type = FIELD(half_word, body, RUBY_BODY_TYPE),
        .is_old = ruby_object_is_old(target, &object),
        .paths = FIELD(ruby_value, body, RUBY_BODY_PATH),
        .base_label = FIELD(ruby_value, body, RUBY_BODY_BASE_LABEL),
    };
    return true;
}

ruby_value ruby_iseq_path(const struct ruby_target *target, struct stack_window *memory,
                          const struct ruby_iseq *iseq)
{
    ruby_value path = ruby_array_item(target, memory, iseq->paths, 1);
    if (path && !ruby_is_pointer(path))
        path = ruby_array_item(target, memory, iseq->paths, 0);
    return path ? path : iseq->paths;
}

/* How many entries start at or before a word; 0 on failure. */
static uint32_t entries_up_to(struct stack_window *memory, uintptr_t index, size_t word)
{
    if (word < PACKED_WORDS) {
        uint64_t pack = ruby_read_word(memory, index + word / COUNTS_PER_PACK * sizeof pack);
        return pack >> (word % COUNTS_PER_PACK * PACKED_BITS) & ((1 << PACKED_BITS) - 1);
    }
    word -= PACKED_WORDS;
    struct index_block block;
    uintptr_t blocks = index + PACKED_WORDS / COUNTS_PER_PACK * sizeof(uint64_t);
    if (!window_read(memory, blocks + word / BLOCK_WORDS * sizeof block, &block, sizeof block))
        return 0;
    size_t part = word % BLOCK_WORDS / 64;
    uint32_t count = block.count_before;
    if (part > 0)
        count += block.counts_of_parts >> ((part - 1) * PART_BITS) & ((1 << PART_BITS) - 1);
    return count + (uint32_t)__builtin_popcountll(block.parts[part] << (63 - word % 64));
}

uint32_t ruby_bytecode_line(struct stack_window *memory, const struct ruby_bytecode *bytecode,
                            uintptr_t address)
{
    size_t word = (address - bytecode->start) / sizeof address;
    struct ruby_line_table table;
    if (word >= bytecode->word_count ||
        !window_read(memory, bytecode->line_table, &table, sizeof table))
        return 0;
    uint32_t count = table.count > 1 ? entries_up_to(memory, table.index, word) : table.count;
    int32_t line;
    if (count == 0 || count > table.count ||
        !window_read(memory, table.entries + (count - 1) * RUBY_LINE_ENTRY_BYTES, &line,
                     sizeof line))
        return 0;
    return (uint32_t)GREATER(line, 0);
}
