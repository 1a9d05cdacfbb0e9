#include "tool/process/ruby/getter.h"

#include "common/base/cursor.h"

enum { MOST_STEPS = 64, MOST_CALLS = 4, REGISTERS = 32, LONGEST_INSTRUCTION = 16 };

enum progress { GOES_ON, RETURNED, FAILED };

/* The stack is not emulated: a getter only saves and restores registers there. */
struct machine {
    struct stack_window *memory;
    uintptr_t pc;
    struct getter_result registers[REGISTERS];
    bool is_zero; /* the last test's result */
    uintptr_t returns[MOST_CALLS];
    size_t depth;
};

static enum progress load(struct machine *machine, unsigned target, uintptr_t address, size_t size)
{
    machine->registers[target] = (struct getter_result){ .address = address };
    return window_read(machine->memory, address, &machine->registers[target].value, size) ? GOES_ON
                                                                                          : FAILED;
}

static enum progress set(struct machine *machine, unsigned target, uintptr_t value)
{
    machine->registers[target] = (struct getter_result){ value };
    return GOES_ON;
}

static enum progress shift_right(struct machine *machine, unsigned target, unsigned bits)
{
    machine->registers[target].value >>= bits % 64;
    machine->registers[target].bit += bits;
    return GOES_ON;
}

static enum progress jump(struct machine *machine, uintptr_t target, bool is_call)
{
    if (is_call && machine->depth == MOST_CALLS)
        return FAILED;
    if (is_call)
        machine->returns[machine->depth++] = machine->pc;
    machine->pc = target;
    return GOES_ON;
}

static enum progress branch(struct machine *machine, bool is_taken, uintptr_t target)
{
    return is_taken ? jump(machine, target, false) : GOES_ON;
}

static enum progress leave(struct machine *machine)
{
    return machine->depth ? jump(machine, machine->returns[--machine->depth], false) : RETURNED;
}

static bool follow(struct machine machine, enum progress (*step)(struct machine *machine),
                   struct getter_result *result)
{
    enum progress progress = GOES_ON;
    for (int steps = 0; steps < MOST_STEPS && progress == GOES_ON; steps++)
        progress = step(&machine);
    *result = machine.registers[0];
    return progress == RETURNED;
}

static uintptr_t extend_sign(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static uintptr_t take_signed(struct cursor *code, unsigned bytes)
{
    return bytes ? extend_sign(cursor_unsigned(code, bytes), 8 * bytes) : 0;
}

/* The operands that a ModRM byte gives, and the immediate after them. */
struct operands {
    unsigned reg;
    bool is_memory;
    unsigned other;    /* a register */
    uintptr_t address; /* or memory */
    uintptr_t immediate;
};

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, X86_SP = 4, X86_BP = 5 };

/* Moves the pc past the instruction. */
static struct operands take_operands(struct machine *machine, struct cursor *code, unsigned rex,
                                     unsigned immediate_bytes)
{
    unsigned byte = cursor_u8(code);
    unsigned mode = byte >> 6;
    unsigned base = byte & 7;
    struct operands operands = { (byte >> 3 & 7) | (rex & REX_R ? 8 : 0), mode != 3 };
    bool is_relative = mode == 0 && base == X86_BP;
    if (operands.is_memory && base == X86_SP) {
        unsigned scaled = cursor_u8(code);
        unsigned index = (scaled >> 3 & 7) | (rex & REX_X ? 8 : 0);
        operands.address = index == X86_SP ? 0 : machine->registers[index].value << (scaled >> 6);
        base = scaled & 7;
    }
    bool has_base = mode != 0 || base != X86_BP;
    operands.other = base | (rex & REX_B ? 8 : 0);
    operands.address += has_base ? machine->registers[operands.other].value : 0;
    operands.address += take_signed(code, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
    operands.immediate = take_signed(code, immediate_bytes);
    machine->pc += cursor_offset(code);
    operands.address += is_relative ? machine->pc : 0;
    return operands;
}

/* Into a register that no instruction names. */
static enum progress fetch(struct machine *machine, struct operands operands, size_t size,
                           struct getter_result *value)
{
    enum { SPARE = REGISTERS - 1 };
    enum progress progress =
        operands.is_memory ? load(machine, SPARE, operands.address, size) : GOES_ON;
    *value = machine->registers[operands.is_memory ? SPARE : operands.other];
    return progress;
}

static enum progress step_x86_64_with_operands(struct machine *machine, struct cursor *code,
                                               unsigned rex, unsigned opcode)
{
    bool has_byte = opcode == 0x83 || opcode == 0xc0 || opcode == 0xc1;
    struct operands operands = take_operands(machine, code, rex, has_byte);
    struct getter_result *registers = machine->registers;
    struct getter_result value;
    if (opcode == 0x8d) /* lea */
        return set(machine, operands.reg, operands.address);
    size_t size = opcode == 0x0fb6                ? 1
                  : opcode == 0x0fb7              ? 2
                  : rex & REX_W || opcode == 0xff ? 8
                                                  : 4;
    if (fetch(machine, operands, size, &value) == FAILED)
        return FAILED;
    switch (opcode) {
    case 0x8b: /* mov, movzx */
    case 0x0fb6:
    case 0x0fb7:
        registers[operands.reg] = value;
        return GOES_ON;
    case 0x89: /* mov */
        registers[operands.other] = registers[operands.reg];
        return operands.is_memory ? FAILED : GOES_ON;
    case 0x03: /* add */
        return set(machine, operands.reg, registers[operands.reg].value + value.value);
    case 0x31: /* xor, which clears a register */
        return operands.other == operands.reg ? set(machine, operands.reg, 0) : FAILED;
    case 0x85: /* test */
        machine->is_zero = !(value.value & registers[operands.reg].value);
        return GOES_ON;
    case 0x83: /* cmp; or masking, or room on the stack */
        machine->is_zero = value.value == operands.immediate;
        return GOES_ON;
    case 0xc0: /* shr; or shl, of an argument */
    case 0xc1:
        return operands.reg % 8 == 5 ? shift_right(machine, operands.other, operands.immediate & 63)
                                     : GOES_ON;
    case 0xff:
        return operands.reg == 2 || operands.reg == 4
                   ? jump(machine, value.value, operands.reg == 2)
                   : FAILED;
    default:
        return FAILED;
    }
}

static enum progress step_x86_64(struct machine *machine)
{
    enum { ADDRESS_SIZE = 0x67, BOUND = 0xf2, REPEAT = 0xf3, NO_TRACK = 0x3e };
    uint8_t bytes[LONGEST_INSTRUCTION];
    if (!window_read(machine->memory, machine->pc, bytes, sizeof bytes))
        return FAILED;
    struct cursor code = cursor_over(bytes, sizeof bytes);
    unsigned opcode = cursor_u8(&code);
    if (opcode == ADDRESS_SIZE || opcode == BOUND || opcode == REPEAT || opcode == NO_TRACK)
        opcode = cursor_u8(&code);
    unsigned rex = opcode >> 4 == 4 ? opcode : 0;
    opcode = rex ? cursor_u8(&code) : opcode;
    opcode = opcode == 0x0f ? 0x0f00U | cursor_u8(&code) : opcode;
    unsigned immediate_bytes;
    switch (opcode) {
    case 0x50 ... 0x5f: /* push, pop */
    case 0x90:
    case 0xc3:
        immediate_bytes = 0;
        break;
    case 0x0f1e: /* endbr64 */
    case 0x24:   /* and */
    case 0x74:
    case 0x75:
    case 0xeb:
        immediate_bytes = 1;
        break;
    case 0x0f84:
    case 0x0f85:
    case 0xe8:
    case 0xe9:
        immediate_bytes = 4;
        break;
    default:
        return step_x86_64_with_operands(machine, &code, rex, opcode);
    }
    uintptr_t distance = take_signed(&code, immediate_bytes);
    machine->pc += cursor_offset(&code);
    if (opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb)
        return jump(machine, machine->pc + distance, opcode == 0xe8);
    if (opcode == 0x74 || opcode == 0x75 || opcode == 0x0f84 || opcode == 0x0f85)
        return branch(machine, machine->is_zero != (opcode & 1), machine->pc + distance);
    return opcode == 0xc3 ? leave(machine) : GOES_ON;
}

bool getter_follow_x86_64(struct stack_window *memory, uintptr_t function,
                          struct getter_result *result)
{
    return follow((struct machine){ memory, function }, step_x86_64, result);
}

static enum progress step_aarch64(struct machine *machine)
{
    enum { SP = 31 };
    uint32_t word;
    uintptr_t pc = machine->pc;
    if (!window_read(machine->memory, pc, &word, sizeof word))
        return FAILED;
    machine->pc += sizeof word;
    struct getter_result *registers = machine->registers;
    unsigned target = word & 31;
    unsigned first = word >> 5 & 31;
    unsigned second = word >> 16 & 31;
    uintptr_t immediate = word >> 10 & 0xfff;
    if ((word & 0x9f000000) == 0x90000000) /* adrp */
        return set(machine, target,
                   align_down(pc, 4096) +
                       (extend_sign((word >> 3 & ~3U) | (word >> 29 & 3), 21) << 12));
    if ((word & 0x3fc00000) == 0x39400000) /* ldr, ldrb, ldrh */
        return first == SP
                   ? GOES_ON
                   : load(machine, target, registers[first].value + (immediate << (word >> 30)),
                          (size_t)1 << (word >> 30));
    if ((word & 0xff800000) == 0x91000000) /* add */
        return set(machine, target,
                   registers[first].value + (immediate << (word >> 22 & 1 ? 12 : 0)));
    if ((word & 0xff000000) == 0x8b000000) /* add, where one side is an argument */
        return set(machine, target, registers[first].value + registers[second].value);
    if ((word & 0x7f800000) == 0x53000000) { /* ubfx, lsr, and ubfiz of an argument */
        registers[target] = registers[first];
        return shift_right(machine, target, word >> 16 & 63);
    }
    if ((word & 0x7f800000) == 0x12000000 || (word & 0x7fe0ffe0) == 0x2a0003e0) { /* and, mov */
        registers[target] = registers[word & 0x08000000 ? second : first];
        return GOES_ON;
    }
    if ((word & 0x7fe00000) == 0x52800000) /* mov */
        return set(machine, target, word >> 5 & 0xffff);
    if ((word & 0x7e000000) == 0x34000000) /* cbz, cbnz */
        return branch(machine, (registers[target].value != 0) == (word >> 24 & 1),
                      pc + extend_sign(word >> 5, 19) * 4);
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return jump(machine, pc + extend_sign(word, 26) * 4, word >> 31);
    if ((word & 0xffdffc1f) == 0xd61f0000) /* br, blr */
        return jump(machine, registers[first].value, word >> 21 & 1);
    if (word == 0xd65f03c0)
        return leave(machine);
    bool is_hint = (word & 0xfffff01f) == 0xd503201f;
    return is_hint || first == SP ? GOES_ON : FAILED;
}

bool getter_follow_aarch64(struct stack_window *memory, uintptr_t function,
                           struct getter_result *result)
{
    return follow((struct machine){ memory, function }, step_aarch64, result);
}
