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

/* nop; call; nop; int3, entered after its first byte. */
static bool is_goexit(struct stack_window *memory, uintptr_t address)
{
    static const uint8_t before[] = { 0x90, 0xe8 };
    static const uint8_t after[] = { 0x90, 0xcc };
    return window_matches(memory, address - 1, before, sizeof before) &&
           window_matches(memory, address + 5, after, sizeof after);
}

enum call_site machine_call_before(struct stack_window *memory, uintptr_t address)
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
    if (end[-1] == 0x90 && is_goexit(memory, address))
        return CALL_SITE_GOEXIT;
    if (end[-5] == 0xe8)
        return CALL_SITE_FOUND;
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

/* The linkers describe it. */
bool machine_is_plt_header(struct stack_window *memory, uintptr_t pc, bool *has_pushed)
{
    (void)memory, (void)pc;
    *has_pushed = false;
    return false;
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

/* What follows each opcode. '.' nothing; 'b', 'w' and 'd' an immediate of 1, 2 and 4 bytes; 'z' one
 * of 2 or 4; 'v' one of the operand's size; 'q' one of 8; 'm' a ModRM byte; 'B' and 'Z' that and
 * 'b' or 'z'; 't' that, and an immediate if it is a test. 'p' is a prefix, and 'x' ends a scan. */
static const char one_byte_forms[] = /* clang-format off */
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp" "................" "xxxmppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm" "..........x....." "qqqq....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZx.xxxbxx" "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "pxppx.tt......mm";
static const char two_byte_forms[] =
    "mmmmx.xxxxxxxm.B" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "......xxxxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "xx.mBmxxxxxmBmmm" "mmmmmmmmmxBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
/* clang-format on */

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, NO_REGISTER = 0xff, RIP = 0xfe };

struct fields {
    uint8_t map; /* 0 for one-byte opcodes, 1 after 0x0f, and so on */
    uint8_t opcode;
    uint8_t rex;
    bool is_16_bit;
    uint8_t extension; /* ModRM's middle bits, as part of the opcode */
    uint8_t reg;       /* the same, as a register */
    uint8_t direct;    /* the other operand, if it is a register */
    uint8_t base;      /* or its base, if it is memory without an index */
    int64_t displacement;
    int64_t immediate;
};

static uint8_t dwarf_number(unsigned low_bits, bool is_extended)
{
    static const uint8_t low_registers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
    return is_extended ? 8 + (low_bits & 7) : low_registers[low_bits & 7];
}

static int64_t read_signed(struct cursor *code, size_t size)
{
    uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    return (int64_t)((cursor_unsigned(code, size) ^ sign) - sign);
}

/* Reads up to the end of the opcode, and returns its form. */
static char read_opcode(struct cursor *code, struct fields *fields)
{
    uint8_t byte = cursor_u8(code);
    for (; one_byte_forms[byte] == 'p'; byte = cursor_u8(code)) {
        fields->rex = byte >> 4 == 4 ? byte : 0;
        fields->is_16_bit |= byte == 0x66;
    }
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) { /* VEX and EVEX */
        uint8_t first = cursor_u8(code);
        fields->map = byte == 0xc5 ? 1 : first & 7;
        cursor_bytes(code, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
        fields->opcode = cursor_u8(code);
    } else if (byte == 0x0f) {
        byte = cursor_u8(code);
        fields->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
        fields->opcode = fields->map == 1 ? byte : cursor_u8(code);
    } else {
        fields->opcode = byte;
    }
    if (fields->map > 1)
        return fields->map == 3 ? 'B' : 'm';
    return (fields->map ? two_byte_forms : one_byte_forms)[fields->opcode];
}

static void read_operands(struct cursor *code, struct fields *fields)
{
    uint8_t modrm = cursor_u8(code);
    unsigned mod = modrm >> 6;
    unsigned base = modrm & 7;
    fields->extension = modrm >> 3 & 7;
    fields->reg = dwarf_number(fields->extension, fields->rex & REX_R);
    if (mod == 3) {
        fields->direct = dwarf_number(base, fields->rex & REX_B);
        return;
    }
    bool has_sib = base == 4;
    uint8_t sib = has_sib ? cursor_u8(code) : 0;
    bool has_index = has_sib && ((sib >> 3 & 7) != 4 || (fields->rex & REX_X));
    base = has_sib ? sib & 7 : base;
    bool has_base = mod != 0 || base != 5;
    fields->displacement = read_signed(code, mod == 1 ? 1 : mod == 2 || !has_base ? 4 : 0);
    if (has_base && !has_index)
        fields->base = dwarf_number(base, fields->rex & REX_B);
    else if (!has_sib)
        fields->base = RIP;
}

static size_t immediate_size(char form, const struct fields *fields)
{
    size_t full = fields->is_16_bit && !(fields->rex & REX_W) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'd':
        return 4;
    case 'q':
        return 8;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return fields->rex & REX_W ? 8 : full;
    case 't':
        return fields->extension > 1 ? 0 : fields->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

static enum flow flow_of(const struct fields *fields)
{
    uint8_t opcode = fields->opcode;
    if (fields->map == 1 && opcode == 0x1f)
        return FLOW_PADDING;
    if (fields->map != 0)
        return fields->map == 1 && opcode >> 4 == 8 ? FLOW_BRANCH : FLOW_NEXT;
    if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3))
        return FLOW_BRANCH;
    if (opcode == 0xe9 || opcode == 0xeb)
        return FLOW_JUMP;
    if (opcode == 0xe8 || (opcode == 0xff && fields->extension == 2))
        return FLOW_CALL;
    if (opcode == 0xc2 || opcode == 0xc3)
        return FLOW_LEAVE;
    /* A jump through a fixed slot, as in a PLT, is no switch statement. */
    if (opcode == 0xff && fields->extension == 4)
        return fields->base == RIP ? FLOW_LEAVE : FLOW_COMPUTED;
    if (opcode == 0xff && (fields->extension == 3 || fields->extension == 5))
        return FLOW_STOP;
    return opcode == 0x90 ? FLOW_PADDING : FLOW_NEXT;
}

static void add_push(struct machine_instruction *instruction, unsigned subject)
{
    instruction_add(instruction, EFFECT_SET, UNWIND_SP, UNWIND_SP, -WORD_BYTES);
    if (subject != NO_REGISTER)
        instruction_add(instruction, EFFECT_STORE, subject, UNWIND_SP, 0);
}

static void add_pop(struct machine_instruction *instruction, unsigned subject)
{
    if (subject != NO_REGISTER)
        instruction_add(instruction, EFFECT_LOAD, subject, UNWIND_SP, 0);
    instruction_add(instruction, EFFECT_SET, UNWIND_SP, UNWIND_SP, WORD_BYTES);
}

static bool add_stack_effects(const struct fields *fields, struct machine_instruction *instruction)
{
    uint8_t opcode = fields->opcode;
    if (opcode >> 4 == 5) {
        (opcode & 8 ? add_pop : add_push)(instruction, dwarf_number(opcode, fields->rex & REX_B));
    } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
               (opcode == 0xff && fields->extension == 6)) {
        add_push(instruction, NO_REGISTER);
    } else if (opcode == 0x8f || opcode == 0x9d) {
        add_pop(instruction, fields->direct);
    } else if (opcode == 0xc9) {
        instruction_add(instruction, EFFECT_SET, UNWIND_SP, UNWIND_FP, 0);
        add_pop(instruction, UNWIND_FP);
    }
    return instruction->effect_count > 0;
}

/* The register that a move or an arithmetic instruction writes. */
static uint8_t destination_of(const struct fields *fields)
{
    uint8_t opcode = fields->opcode;
    if (opcode < 0x38 && (opcode & 5) == 1)
        return opcode & 2 ? fields->reg : fields->direct;
    if (opcode == 0x8b || opcode == 0x8d || (opcode == 0x87 && fields->reg == UNWIND_SP))
        return fields->reg;
    bool is_arithmetic = (opcode == 0x81 || opcode == 0x83) && fields->extension != 7;
    return opcode == 0x89 || opcode == 0x87 || is_arithmetic ? fields->direct : NO_REGISTER;
}

static void add_effects(const struct fields *fields, struct machine_instruction *instruction)
{
    if (fields->map != 0 || add_stack_effects(fields, instruction))
        return;
    uint8_t subject = destination_of(fields);
    uint8_t opcode = fields->rex & REX_W ? fields->opcode : 0;
    bool is_on_stack = fields->base == UNWIND_SP || fields->base == UNWIND_FP;
    bool is_immediate = opcode == 0x81 || opcode == 0x83;
    if (opcode == 0x89 && is_on_stack)
        instruction_add(instruction, EFFECT_STORE, fields->reg, fields->base, fields->displacement);
    else if (subject == NO_REGISTER)
        return;
    else if ((opcode == 0x8b && is_on_stack) ||
             (opcode == 0x8d && fields->base < GENERAL_REGISTERS))
        instruction_add(instruction, opcode == 0x8b ? EFFECT_LOAD : EFFECT_SET, subject,
                        fields->base, fields->displacement);
    else if ((opcode == 0x89 || opcode == 0x8b) && fields->direct != NO_REGISTER)
        instruction_add(instruction, EFFECT_SET, subject,
                        opcode == 0x89 ? fields->reg : fields->direct, 0);
    else if (is_immediate && (fields->extension == 0 || fields->extension == 5))
        instruction_add(instruction, EFFECT_SET, subject, subject,
                        fields->extension ? -fields->immediate : fields->immediate);
    else
        instruction_add(instruction, EFFECT_SPOIL, subject, 0, 0);
}

void machine_decode(struct cursor code, struct machine_instruction *instruction)
{
    struct fields fields = { .reg = NO_REGISTER, .direct = NO_REGISTER, .base = NO_REGISTER };
    char form = read_opcode(&code, &fields);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        read_operands(&code, &fields);
    fields.immediate = read_signed(&code, immediate_size(form, &fields));
    instruction->size = (uint8_t)cursor_offset(&code);
    instruction->target = (intptr_t)(instruction->size + (uint64_t)fields.immediate);
    instruction->flow = form == 'x' || code.failed ? FLOW_STOP : flow_of(&fields);
    instruction->effect_count = 0;
    add_effects(&fields, instruction);
}

#endif
