/* What the unwinder needs to know about the processor. x86_64.c and aarch64.c implement it. */
#ifndef COMMON_UNWIND_MACHINE_H
#define COMMON_UNWIND_MACHINE_H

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

enum call_site { CALL_SITE_UNREADABLE, CALL_SITE_NONE, CALL_SITE_FOUND };

/* Whether a call ends at `address`. `target` is where it goes, or 0 when the code does not say. */
enum call_site machine_call_before(struct stack_window *memory, uintptr_t address,
                                   uintptr_t *target);

/* Whether `pc` is in the code to which signal handlers return. */
bool machine_is_signal_return(struct stack_window *memory, uintptr_t pc, bool is_interrupted);

/* Moves a frame in that code to the one that the signal interrupted. On failure `frame` is
 * unchanged. */
bool machine_leave_signal(struct stack_window *memory, struct unwind_frame *frame);

/* Whether `frame` is a thread just born of clone, still in the code that it shares with its parent.
 * Reads memory only when the registers suggest so. */
bool machine_is_new_thread(struct stack_window *memory, const struct unwind_frame *frame);

#endif
