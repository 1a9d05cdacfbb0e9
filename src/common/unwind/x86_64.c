#include "common/unwind/machine.h"

#if defined(__x86_64__)

enum { RAX = 0, RCX = 2, GENERAL_REGISTERS = 16, LONGEST_CALL = 7 };

/* Where the kernel saves each register, by DWARF number. */
static const uint8_t context_slots[GENERAL_REGISTERS] = {
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};

static void load_registers(struct unwind_frame *frame, const greg_t *saved)
{
    for (size_t number = 0; number < GENERAL_REGISTERS; number++)
        frame->registers[number] = (uintptr_t)saved[context_slots[number]];
    frame->pc = (uintptr_t)saved[REG_RIP];
    frame->sp = (uintptr_t)saved[REG_RSP];
    frame->known = REGISTER_BIT(GENERAL_REGISTERS) - 1;
    frame->is_interrupted = true;
}

void unwind_frame_from_context(struct unwind_frame *frame, const ucontext_t *context)
{
    load_registers(frame, context->uc_mcontext.gregs);
}

__asm__(".pushsection .text\n"
        ".globl unwind_frame_here\n"
        ".hidden unwind_frame_here\n"
        ".type unwind_frame_here, @function\n"
        ".p2align 4\n"
        "unwind_frame_here:\n"
        ".cfi_startproc\n"
        "    endbr64\n"
        "    mov (%rsp), %rax\n"
        "    mov %rax, (%rdi)\n"
        "    lea 8(%rsp), %rax\n"
        "    mov %rax, 8(%rdi)\n"
        "    mov %rbx, 16+8*3(%rdi)\n"
        "    mov %rbp, 16+8*6(%rdi)\n"
        "    mov %r12, 16+8*12(%rdi)\n"
        "    mov %r13, 16+8*13(%rdi)\n"
        "    mov %r14, 16+8*14(%rdi)\n"
        "    mov %r15, 16+8*15(%rdi)\n"
        "    movl $0xf048, 272(%rdi)\n"
        "    movb $0, 276(%rdi)\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size unwind_frame_here, . - unwind_frame_here\n"
        ".popsection");

/* The bytes that a ModRM byte takes, with the SIB byte and displacement that it calls for. */
static size_t operand_size(const uint8_t *modrm)
{
    unsigned mod = modrm[0] >> 6;
    if (mod == 3)
        return 1;
    bool has_sib = (modrm[0] & 7) == 4;
    unsigned base = modrm[has_sib] & 7;
    return 1 + has_sib + (mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

enum call_site machine_call_before(struct stack_window *memory, uintptr_t address,
                                   uintptr_t *target)
{
    uint8_t code[LONGEST_CALL + 1] = { 0 };
    /* Generated code may begin with its call, right after memory that is not mapped. */
    size_t readable = LONGEST_CALL;
    if (!window_read(memory, address - readable, code, readable)) {
        readable = address % MACHINE_PAGE_BYTES;
        if (readable == 0 || readable >= LONGEST_CALL ||
            !window_read(memory, address - readable, code + LONGEST_CALL - readable, readable))
            return CALL_SITE_UNREADABLE;
    }
    const uint8_t *end = code + LONGEST_CALL;
    *target = 0;
    if (end[-5] == 0xe8) {
        int32_t distance;
        memcpy(&distance, end - 4, sizeof distance);
        *target = address + (uintptr_t)distance;
        return CALL_SITE_FOUND;
    }
    for (size_t size = 2; size <= readable; size++) {
        const uint8_t *call = end - size;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 && 1 + operand_size(call + 1) == size)
            return CALL_SITE_FOUND;
    }
    return CALL_SITE_NONE;
}

bool machine_is_signal_return(struct stack_window *memory, uintptr_t pc, bool is_interrupted)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t code[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
    return window_matches(memory, pc, code, sizeof code) ||
           (is_interrupted && window_matches(memory, pc - 7, code, sizeof code));
}

bool machine_leave_signal(struct stack_window *memory, struct unwind_frame *frame)
{
    greg_t saved[REG_RIP + 1];
    if (!window_read(memory, frame->sp + offsetof(ucontext_t, uc_mcontext.gregs), saved,
                     sizeof saved))
        return false;
    load_registers(frame, saved);
    return true;
}

bool machine_is_new_thread(struct stack_window *memory, const struct unwind_frame *frame)
{
    /* syscall; test %rax, %rax; jl error; jz child; ret. The syscall leaves its end in rcx. */
    static const uint8_t test[] = { 0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c };
    static const uint8_t branch[] = { 0x74, 0x01, 0xc3 };
    if (!unwind_frame_has(frame, RAX) || !unwind_frame_has(frame, RCX) ||
        frame->registers[RAX] != 0 || frame->pc - frame->registers[RCX] > 5)
        return false;
    uintptr_t after = frame->registers[RCX];
    return window_matches(memory, after - 2, test, sizeof test) &&
           window_matches(memory, after + 5, branch, sizeof branch);
}

#endif
