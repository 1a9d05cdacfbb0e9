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

/* bl, or blr with or without authentication. */
static bool is_call(uint32_t instruction)
{
    return instruction >> 26 == 0x25 || (instruction & 0xfefff000) == 0xd63f0000;
}

enum call_site machine_call_before(struct stack_window *memory, uintptr_t address)
{
    uint32_t code;
    if (address % INSTRUCTION_BYTES != 0)
        return CALL_SITE_NONE;
    if (!window_read(memory, address - INSTRUCTION_BYTES, &code, sizeof code))
        return CALL_SITE_UNREADABLE;
    if (is_call(code))
        return CALL_SITE_FOUND;
    /* mov x0, x0; bl, entered after its first instruction. */
    bool is_goexit =
        code == 0xaa0003e0 && window_read(memory, address, &code, sizeof code) && is_call(code);
    return is_goexit ? CALL_SITE_GOEXIT : CALL_SITE_NONE;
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

bool machine_is_plt_header(struct stack_window *memory, uintptr_t pc, bool *has_pushed)
{
    static const uint32_t push = 0xa9bf7bf0; /* stp x16, x30, [sp, #-16]! */
    static const uint32_t jump = 0xd61f0220; /* br x17 */
    enum { JUMP_OFFSET = 4 * INSTRUCTION_BYTES };
    /* A bti may come before the push. */
    for (uintptr_t start = pc - JUMP_OFFSET; start != pc + 2 * (uintptr_t)INSTRUCTION_BYTES;
         start += INSTRUCTION_BYTES) {
        *has_pushed = start < pc;
        if (window_matches(memory, start, &push, sizeof push) &&
            window_matches(memory, start + JUMP_OFFSET, &jump, sizeof jump))
            return true;
    }
    return false;
}

static enum flow flow_of(uint32_t code, intptr_t *target)
{
    *target = (code >> 26 & 0x1f) == 0x05 ? signed_field(code, 0, 26) * INSTRUCTION_BYTES : 0;
    if (is_call(code))
        return FLOW_CALL;
    if (code >> 26 == 0x05)
        return FLOW_JUMP;
    bool is_bit_test = (code & 0x7e000000) == 0x36000000;
    if (is_bit_test || (code & 0x7e000000) == 0x34000000 || code >> 24 == 0x54) {
        *target = signed_field(code, 5, is_bit_test ? 14 : 19) * INSTRUCTION_BYTES;
        return FLOW_BRANCH;
    }
    /* ret, retaa, retab, and the br x16 or br x17 that ends a PLT entry or a veneer. */
    if (code == 0xd65f03c0 || (code & ~UINT32_C(0x400)) == 0xd65f0bff ||
        (code & ~UINT32_C(0x20)) == 0xd61f0200)
        return FLOW_LEAVE;
    if ((code & 0xfefff000) == 0xd61f0000)
        return FLOW_COMPUTED;
    /* eret and its like, udf, and traps other than svc. */
    if (code >> 25 == 0x6b || code >> 16 == 0 || (code >> 24 == 0xd4 && code != SVC))
        return FLOW_STOP;
    return code == 0xd503201f ? FLOW_PADDING : FLOW_NEXT;
}

/* A load or store of `count` registers. `indexing` is 1 when the base moves afterwards, and 3 when
 * it moves first. Only whole general registers are followed. */
static void add_transfer(uint32_t code, unsigned count, intptr_t offset, unsigned indexing,
                         bool is_followed, struct machine_instruction *instruction)
{
    unsigned base = code >> 5 & 31;
    if (base != UNWIND_SP && base != UNWIND_FP)
        return;
    for (unsigned i = 0; is_followed && i < count; i++) {
        unsigned subject = code >> 10 * i & 31;
        if (subject != UNWIND_SP) /* here that number is the zero register */
            instruction_add(instruction, code >> 22 & 1 ? EFFECT_LOAD : EFFECT_STORE, subject, base,
                            (indexing == 1 ? 0 : offset) + i * WORD_BYTES);
    }
    if (indexing & 1)
        instruction_add(instruction, EFFECT_SET, base, base, offset);
}

static void add_effects(uint32_t code, struct machine_instruction *instruction)
{
    unsigned subject = code & 31;
    unsigned size = code >> 30;
    bool is_vector = code >> 26 & 1;
    bool is_word = size == 3 && !is_vector && !(code >> 23 & 1);
    if ((code & 0x3a000000) == 0x28000000) { /* ldp, stp */
        intptr_t scale = is_vector ? 4 << size : size == 2 ? 8 : 4;
        add_transfer(code, 2, signed_field(code, 15, 7) * scale, code >> 23 & 3,
                     size == 2 && !is_vector, instruction);
    } else if ((code & 0x3b200000) == 0x38000000) { /* ldr, str, with nine bits of offset */
        add_transfer(code, 1, signed_field(code, 12, 9), code >> 10 & 3, is_word, instruction);
    } else if ((code & 0x3b000000) == 0x39000000) { /* the same, with a scaled offset */
        add_transfer(code, 1, (code >> 10 & 0xfff) * WORD_BYTES, 0, is_word, instruction);
    } else if ((code & 0xbf800000) == 0x91000000) { /* add, sub, with an immediate */
        intptr_t amount = (intptr_t)(code >> 10 & 0xfff) << (code >> 22 & 1 ? 12 : 0);
        instruction_add(instruction, EFFECT_SET, subject, code >> 5 & 31,
                        code >> 30 & 1 ? -amount : amount);
    } else if ((code & 0xffe0ffe0) == 0xaa0003e0 && subject != UNWIND_SP &&
               (code >> 16 & 31) != UNWIND_SP) { /* mov */
        instruction_add(instruction, EFFECT_SET, subject, code >> 16 & 31, 0);
    } else if ((code & 0xbfe00000) == 0x8b200000 || (code & 0xff800000) == 0x92000000 ||
               (code & 0xffa0f800) == 0x04205000) { /* the other writers of sp: add, and, addvl */
        instruction_add(instruction, EFFECT_SPOIL, subject, 0, 0);
    }
}

void machine_decode(struct cursor code, struct machine_instruction *instruction)
{
    uint32_t word = cursor_u32(&code);
    instruction->size = INSTRUCTION_BYTES;
    instruction->flow = flow_of(word, &instruction->target);
    instruction->effect_count = 0;
    add_effects(word, instruction);
}

#endif
