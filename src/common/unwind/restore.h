/* Code that keeps its caller's sp in a register or in memory, as numeric kernels do, has no rule of
 * offsets. Its RULE_UNKNOWN says instead how and where it gets sp back. Async-signal-safe. */
#ifndef COMMON_UNWIND_RESTORE_H
#define COMMON_UNWIND_RESTORE_H

#include "common/unwind/rule.h"

enum restore_way {
    RESTORE_NONE,
    RESTORE_FROM_REGISTER, /* sp = base + offset */
    RESTORE_FROM_SLOT,     /* sp = the word at base + offset */
    RESTORE_GOROUTINE,     /* Go's asmcgocall; see go_c_call_at() */
    /* These two return, but by an sp that the code does not reveal. */
    RESTORE_LOST,
    RESTORE_LOST_WITH_FRAME, /* it ends by leaving a frame record */
};

enum { RESTORE_OFFSET_BITS = 16, RESTORE_DISTANCE_BITS = 20 };

union sp_restore {
    unwind_rule rule;
    struct {
        uint64_t kind : 8; /* RULE_UNKNOWN */
        uint64_t way : 3;
        uint64_t base : 5;
        int64_t offset_words : RESTORE_OFFSET_BITS;
        int64_t distance : RESTORE_DISTANCE_BITS; /* to the instruction after sp comes back */
        uint64_t kept : 12; /* a bit for each of RESTORE_REGISTERS that is the same there */
    };
};

#define RESTORE_REGISTERS (MACHINE_PRESERVED_MASK | REGISTER_BIT(UNWIND_RETURN))

static inline enum restore_way restore_way_of(unwind_rule rule)
{
    return rule_kind_of(rule) == RULE_UNKNOWN ? (union sp_restore){ rule }.way : RESTORE_NONE;
}

/* Moves `frame` ahead in its function, to where sp has come back. The registers keep their values.
 */
bool restore_sp(struct stack_window *stack, unwind_rule rule, struct unwind_frame *frame);

/* Go runs C code on another stack. asmcgocall notes there the goroutine, and its sp as a depth
 * below the top of its stack, since the stack may move. Gives RESTORE_GOROUTINE if `pc` is the
 * return address of that call, or else RULE_UNKNOWN. */
unwind_rule go_c_call_at(struct stack_window *memory, uintptr_t pc);

/* Offsets in Go's struct g, which have not changed since Go 1.4. */
enum { GO_STACK_TOP_OFFSET = 8, GO_THREAD_OFFSET = 48 };

/* Reads what the frame at `sp`, which has such a rule, has noted. */
bool go_c_call_read(struct stack_window *stack, unwind_rule rule, uintptr_t sp,
                    uintptr_t *goroutine, uintptr_t *depth);

#endif
