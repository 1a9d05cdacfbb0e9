/* On AArch64, swapcontext of glibc 2.41 and later keeps its return address in the context, and puts
 * that of a stub in the link register. Its unwind table does not say so. This is all inline, since
 * the BPF copier needs it too: a copy of the stack has no contexts. */
#ifndef COMMON_UNWIND_CONTEXT_SWITCH_H
#define COMMON_UNWIND_CONTEXT_SWITCH_H

#include "common/base/compiler.h"

/* Gives 0 for what cannot be read. */
typedef uint64_t context_reader(void *memory, uint64_t address);

/* `registers` are x0 to x30. If the thread is switching contexts, makes them say where swapcontext
 * returns to, and returns true. Once it has gone on to setcontext the old context is not known any
 * more, and the new one stands for it. */
__attribute__((always_inline)) static inline bool context_switch_resolve(uint64_t *registers,
                                                                         uint64_t *sp, uint64_t *pc,
                                                                         context_reader *read,
                                                                         void *memory)
{
    /* Offsets in a ucontext_t. The return address is saved as x1. */
    enum { MASK = 40, X0 = 184, RETURN = 192, SP = 432, PC = 440 };
    enum { LINK = 30, STUB_RETURN_OFFSET = 8, SWAPCONTEXT_BYTES = 256 };
    const uint64_t stub_code = UINT64_C(0xaa0103fed503249f); /* bti j; mov x30, x1 */
    uint64_t stub = registers[LINK];
    if (read(memory, stub) != stub_code)
        return false;
    uint64_t context = registers[9];
    uint64_t next_pc = read(memory, context + PC);
    uint64_t link_offset = RETURN;
    if (*pc - stub <= STUB_RETURN_OFFSET) {
        registers[LINK] = registers[1];
        return true;
    }
    if (stub - *pc < SWAPCONTEXT_BYTES) {
        context = registers[0] ? registers[0] : registers[2] - MASK;
        if (read(memory, context + SP) != *sp)
            return false;
    } else if (next_pc == stub || (next_pc && registers[1] == context + MASK)) {
        *sp = read(memory, context + SP);
        *pc = next_pc == stub ? stub + STUB_RETURN_OFFSET : next_pc;
#pragma GCC unroll 11
        for (unsigned i = 19; i < LINK; i++)
            registers[i] = read(memory, context + X0 + i * sizeof *registers);
        /* One that makecontext or getcontext has made. */
        link_offset = next_pc == stub ? RETURN : X0 + LINK * sizeof *registers;
    } else {
        return false;
    }
    registers[LINK] = read(memory, context + link_offset);
    return true;
}

#endif
