/* Instruction sequences, Ruby's compiled methods and blocks. */
#ifndef COMMON_RUBY_ISEQ_H
#define COMMON_RUBY_ISEQ_H

#include "common/ruby/target.h"

/* Enough to turn a pc into a line. */
struct ruby_bytecode {
    uintptr_t start;
    uintptr_t line_table; /* the address of a struct ruby_line_table */
    uint32_t word_count;
    uint32_t first_line;
};

struct ruby_iseq {
    struct ruby_bytecode bytecode;
    uint32_t type;
    bool is_old;
    ruby_value paths; /* a string, or an array of the path as given and the real path */
    ruby_value base_label;
};

/* False when `value` is not an instruction sequence. */
bool ruby_iseq_read(const struct ruby_target *target, struct stack_window *memory, ruby_value value,
                    struct ruby_iseq *iseq);

/* The string with the real path, where there is one. */
ruby_value ruby_iseq_path(const struct ruby_target *target, struct stack_window *memory,
                          const struct ruby_iseq *iseq);

/* A pc may also stand just past the last instruction. */
static inline bool ruby_bytecode_holds(const struct ruby_bytecode *bytecode, uintptr_t pc)
{
    return pc % sizeof pc == 0 && pc - bytecode->start <= bytecode->word_count * sizeof pc;
}

/* The line of the instruction that `address` is in, or 0. */
uint32_t ruby_bytecode_line(struct stack_window *memory, const struct ruby_bytecode *bytecode,
                            uintptr_t address);

/* A frame's pc has already moved past the instruction that it runs. */
static inline uintptr_t ruby_bytecode_running(const struct ruby_bytecode *bytecode, uintptr_t pc)
{
    return pc == bytecode->start ? pc : pc - sizeof pc;
}

#endif
