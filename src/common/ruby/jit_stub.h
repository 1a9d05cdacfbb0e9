/* From Ruby 3.3, most of YJIT's guards lead to no side exit, but to a stub that would compile the
 * instruction again for other types. The stub hands YJIT its record of the branch, which says what
 * instruction that is. */
#ifndef COMMON_RUBY_JIT_STUB_H
#define COMMON_RUBY_JIT_STUB_H

#include "common/ruby/iseq.h"

/* The pc of the instruction that `branch` guards. 0 when it is no guard of this bytecode, or does
 * not look as the layout says. */
uintptr_t ruby_jit_stub_pc(const struct ruby_target *target, struct stack_window *memory,
                           const struct ruby_bytecode *bytecode, uintptr_t branch);

#endif
