#include "common/unwind/machine.h"

#if defined(__aarch64__)

#include <signal.h>
#include <sys/syscall.h>

enum { GENERAL_REGISTERS = 31, SYSCALL_REGISTER = 8, INSTRUCTION_BYTES = 4 };
#define SVC UINT32_C(0xd4000001)

/* `saved` is x0 to x30, sp and pc, as the kernel lays them out. */
static void load_registers(struct unwind_frame *frame, const void *saved)
{
    const uintptr_t *words = saved;
    memcpy(frame->registers, words, GENERAL_REGISTERS * sizeof *words);
    frame->sp = words[GENERAL_REGISTERS];
    frame->pc = words[GENERAL_REGISTERS + 1];
    frame->known = REGISTER_BIT(GENERAL_REGISTERS) - 1;
    frame->is_interrupted = true;
}

void unwind_frame_from_context(struct unwind_frame *frame, const ucontext_t *context)
{
    load_registers(frame, (const char *)context + offsetof(ucontext_t, uc_mcontext.regs));
}

__asm__(".pushsection .text\n"
        ".globl unwind_frame_here\n"
        ".hidden unwind_frame_here\n"
        ".type unwind_frame_here, %function\n"
        ".p2align 4\n"
        "unwind_frame_here:\n"
        ".cfi_startproc\n"
        "    hint #34\n" /* bti c */
        "    mov x1, sp\n"
        "    stp x30, x1, [x0]\n"
        "    stp x19, x20, [x0, #16+8*19]\n"
        "    stp x21, x22, [x0, #16+8*21]\n"
        "    stp x23, x24, [x0, #16+8*23]\n"
        "    stp x25, x26, [x0, #16+8*25]\n"
        "    stp x27, x28, [x0, #16+8*27]\n"
        "    str x29, [x0, #16+8*29]\n"
        "    mov w1, #0x3ff80000\n"
        "    str w1, [x0, #272]\n"
        "    strb wzr, [x0, #276]\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size unwind_frame_here, . - unwind_frame_here\n"
        ".popsection");

/* The signed number in `width` bits of an instruction, from bit `low` up. */
static intptr_t signed_field(uint32_t instruction, unsigned low, unsigned width)
{
    return (int32_t)(instruction << (32 - low - width)) >> (32 - width);
}

static bool is_direct_call(uint32_t instruction)
{
    return instruction >> 26 == 0x25;
}

/* blr, with or without authentication. */
static bool is_indirect_call(uint32_t instruction)
{
    return (instruction & 0xfefff000) == 0xd63f0000;
}

enum call_site machine_call_before(struct stack_window *memory, uintptr_t address,
                                   uintptr_t *target)
{
    uintptr_t call = address - INSTRUCTION_BYTES;
    uint32_t instruction;
    *target = 0;
    if (address % INSTRUCTION_BYTES != 0)
        return CALL_SITE_NONE;
    if (!window_read(memory, call, &instruction, sizeof instruction))
        return CALL_SITE_UNREADABLE;
    if (is_direct_call(instruction))
        *target = call + (uintptr_t)(signed_field(instruction, 0, 26) * INSTRUCTION_BYTES);
    return *target || is_indirect_call(instruction) ? CALL_SITE_FOUND : CALL_SITE_NONE;
}

bool machine_is_signal_return(struct stack_window *memory, uintptr_t pc, bool is_interrupted)
{
    static const uint32_t code[] = { 0xd2801168, SVC }; /* mov x8, #SYS_rt_sigreturn */
    return window_matches(memory, pc, code, sizeof code) ||
           (is_interrupted && window_matches(memory, pc - INSTRUCTION_BYTES, code, sizeof code));
}

bool machine_leave_signal(struct stack_window *memory, struct unwind_frame *frame)
{
    uintptr_t saved[GENERAL_REGISTERS + 2];
    uintptr_t context = frame->sp + sizeof(siginfo_t);
    if (!window_read(memory, context + offsetof(ucontext_t, uc_mcontext.regs), saved, sizeof saved))
        return false;
    load_registers(frame, saved);
    return true;
}

bool machine_is_new_thread(struct stack_window *memory, const struct unwind_frame *frame)
{
    static const uint32_t code[] = { SVC, 0xf100001f }; /* cmp x0, #0; a branch follows */
    if (!unwind_frame_has(frame, 0) || !unwind_frame_has(frame, SYSCALL_REGISTER) ||
        frame->registers[0] != 0)
        return false;
    /* A child of fork goes on with its parent's stack. */
    uintptr_t call = frame->registers[SYSCALL_REGISTER];
    if (call != SYS_clone3 && (call != SYS_clone || frame->registers[1] != frame->sp))
        return false;
    return window_matches(memory, frame->pc - INSTRUCTION_BYTES, code, sizeof code) ||
           window_matches(memory, frame->pc - sizeof code, code, sizeof code);
}

#endif
