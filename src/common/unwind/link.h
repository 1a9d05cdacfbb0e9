/* A thread that is blocked in a leaf function has its return address only in the link register,
 * which the kernel does not tell. This works it out from the stack and the code. */
#ifndef COMMON_UNWIND_LINK_H
#define COMMON_UNWIND_LINK_H

#include "common/unwind/unwind.h"

/* `pc` is in the leaf, and `sp` is its caller's. Gives an address after a call of the leaf, or 0.
 * It is in a function whose own return address is just where its table says, and follows a direct
 * call of that function. Of several such calls in one function it is the first. */
uintptr_t link_find(const struct unwinder *unwinder, struct stack_window *memory, uintptr_t pc,
                    uintptr_t sp);

#endif
