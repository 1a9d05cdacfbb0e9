/* Unwinds generated code by the tables in the program's jitdumps, as far as those have been
 * written out. Async-signal-safe. */
#ifndef AGENT_JIT_DUMP_TABLES_H
#define AGENT_JIT_DUMP_TABLES_H

#include "common/unwind/unwind.h"

/* Goes on reading the file as it grows. The descriptor stays the caller's. */
void dump_tables_follow(int descriptor, uint64_t inode);

/* In the child of a fork. */
void dump_tables_unlock(void);

/* The feature's step_generated. */
enum unwind_result dump_tables_step(const struct unwinder *unwinder, struct stack_window *stack,
                                    struct unwind_frame *frame);

#endif
