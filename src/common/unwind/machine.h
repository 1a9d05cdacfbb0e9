/* What the unwinder needs to know about the processor. x86_64.c and aarch64.c implement it. */
#ifndef COMMON_UNWIND_MACHINE_H
#define COMMON_UNWIND_MACHINE_H

#include "common/base/cursor.h"
#include "common/unwind/unwind.h"

#define WORD_BYTES ((intptr_t)sizeof(uintptr_t))
#define REGISTER_BIT(number) (UINT32_C(1) << (number))

/* MACHINE_SAVED_MASK has the registers that a callee must preserve, other than sp and fp. */
#if defined(__x86_64__)
enum { MACHINE_COLUMN_COUNT = 17, MACHINE_HAS_LINK_REGISTER = false };
#define MACHINE_SAVED_MASK UINT32_C(0xf008)
#else
enum { MACHINE_COLUMN_COUNT = 32, MACHINE_HAS_LINK_REGISTER = true };
#define MACHINE_SAVED_MASK UINT32_C(0x1ff80000)
#endif
#define MACHINE_PRESERVED_MASK (MACHINE_SAVED_MASK | REGISTER_BIT(UNWIND_FP))

/* The smallest page: a read that stays inside one cannot half succeed. */
enum { MACHINE_PAGE_BYTES = 4096 };

_Static_assert(offsetof(struct unwind_frame, registers) == 16 &&
                   offsetof(struct unwind_frame, known) == 272 &&
                   offsetof(struct unwind_frame, is_interrupted) == 276,
               "unwind_frame_here is written in assembly");

/* Whether the `size` bytes at `address`, at most 16, are `expected`. */
static inline bool window_matches(struct stack_window *memory, uintptr_t address,
                                  const void *expected, size_t size)
{
    uint64_t found[2] = { 0 };
    uint64_t wanted[2] = { 0 };
    memcpy(wanted, expected, size);
    return window_read(memory, address, found, size) && found[0] == wanted[0] &&
           found[1] == wanted[1];
}

/* Removes a return address's signature, if it has one. */
static inline uintptr_t machine_strip_signature(uintptr_t address)
{
#if defined(__aarch64__)
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link)); /* xpaclri; does nothing on older processors */
    return link;
#else
    return address;
#endif
}

enum call_site {
    CALL_SITE_UNREADABLE,
    CALL_SITE_NONE,
    CALL_SITE_FOUND,
    CALL_SITE_GOEXIT, /* no call, but the address to which every goroutine's first function returns
                       */
};

/* Whether a call ends at `address`. */
enum call_site machine_call_before(struct stack_window *memory, uintptr_t address);

/* Whether `pc` is in a PLT's header that no table describes, and if so whether that has pushed its
 * words for the lazy resolver yet. */
bool machine_is_plt_header(struct stack_window *memory, uintptr_t pc, bool *has_pushed);

enum flow {
    FLOW_NEXT,
    FLOW_PADDING,
    FLOW_CALL,
    FLOW_BRANCH, /* to `target`, or on */
    FLOW_JUMP,
    FLOW_LEAVE,    /* a return, or a jump that is known to be a tail call */
    FLOW_COMPUTED, /* any other jump through a register or a table */
    FLOW_STOP,     /* a trap, or not an instruction */
};

enum effect_kind {
    EFFECT_SET,   /* subject = base + offset */
    EFFECT_LOAD,  /* subject = the word at base + offset */
    EFFECT_STORE, /* the word at base + offset = subject */
    EFFECT_SPOIL, /* subject = something else */
};

/* As much of an instruction as bears on where a function's caller is: all that it does to sp, and
 * its saving and restoring of registers. Registers have DWARF's numbers. */
struct machine_instruction {
    enum flow flow;
    uint8_t size;
    uint8_t effect_count;
    struct effect {
        uint8_t kind;
        uint8_t subject;
        uint8_t base;
        int32_t offset;
    } effects[3];
    intptr_t target; /* from the start of the instruction */
};

enum {
    MACHINE_LONGEST_INSTRUCTION = 15,
    MACHINE_SHORTEST_BRANCH = MACHINE_HAS_LINK_REGISTER ? 4 : 2
};

static inline void instruction_add(struct machine_instruction *instruction, enum effect_kind kind,
                                   unsigned subject, unsigned base, intptr_t offset)
{
    instruction->effects[instruction->effect_count++] =
        (struct effect){ (uint8_t)kind, (uint8_t)subject, (uint8_t)base, (int32_t)offset };
}

void machine_decode(struct cursor code, struct machine_instruction *instruction);

/* Whether `pc` is in the code to which signal handlers return. */
bool machine_is_signal_return(struct stack_window *memory, uintptr_t pc, bool is_interrupted);

/* Moves a frame in that code to the one that the signal interrupted. On failure `frame` is
 * unchanged. */
bool machine_leave_signal(struct stack_window *memory, struct unwind_frame *frame);

/* Whether `frame` is a thread just born of clone, still in the code that it shares with its parent.
 * Reads memory only when the registers suggest so. */
bool machine_is_new_thread(struct stack_window *memory, const struct unwind_frame *frame);

#endif
