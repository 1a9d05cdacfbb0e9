/* From Ruby 3.3, most of YJIT's guards lead to no side exit, but to a stub that would compile the
 * instruction again for other types. The stub hands YJIT its record of the branch, which says what
 * instruction that is. Async-signal-safe. */
#ifndef AGENT_RUBY_JIT_STUB_H
#define AGENT_RUBY_JIT_STUB_H

#include "agent/ruby/iseq.h"

/* The pc of the instruction that `branch` guards. 0 when it is no guard of this bytecode, or does
 * not look as the layout says. `care` is not RUBY_READ_DIRECT. */
uintptr_t ruby_jit_stub_pc(enum ruby_care care, const struct ruby_bytecode *bytecode,
                           uintptr_t branch);

#endif
