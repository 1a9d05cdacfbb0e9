/* Finds the bytecode that a piece of YJIT's or ZJIT's machine code was made from.
 *
 * Compiled code does not keep its frame's pc up to date, but it is full of pcs: it saves one before
 * each call that could look at it, and every guard leads to a side exit or a stub that holds the pc
 * at which to go on. The nearest of them tell the instruction. */
#ifndef COMMON_RUBY_JIT_LINE_H
#define COMMON_RUBY_JIT_LINE_H

#include "common/ruby/iseq.h"

/* `address` is the next machine instruction to run, or with `is_return` a return address. Gives an
 * address in `bytecode`, or 0 when the code around holds none. */
uintptr_t ruby_jit_find_bytecode(const struct ruby_target *target, struct stack_window *memory,
                                 const struct ruby_bytecode *bytecode, uintptr_t address,
                                 bool is_return);

#endif
