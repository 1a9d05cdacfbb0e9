/* Finds the bytecode that a piece of YJIT's or ZJIT's machine code was made from.
 *
 * Compiled code does not keep its frame's pc up to date, but it is full of pcs: it saves one before
 * each call that could look at it, and every guard leads to a side exit or a stub that holds the pc
 * at which to go on. The nearest of them tell the instruction. Async-signal-safe. */
#ifndef AGENT_RUBY_JIT_LINE_H
#define AGENT_RUBY_JIT_LINE_H

#include "agent/ruby/iseq.h"

/* `address` is the next machine instruction to run, or with `is_return` a return address. `care` is
 * not RUBY_READ_DIRECT. Gives an address in `bytecode`, or 0 when the code around holds none. */
uintptr_t ruby_jit_find_bytecode(enum ruby_care care, const struct ruby_bytecode *bytecode,
                                 uintptr_t address, bool is_return);

#endif
