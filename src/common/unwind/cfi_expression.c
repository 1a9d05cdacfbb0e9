#include "common/unwind/cfi.h"

/* DW_OP_*: those that mean something in call frame information. */
enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_ROT = 0x17,
    OP_ABS = 0x19,
    OP_AND = 0x1a,
    OP_DIV = 0x1b,
    OP_MINUS = 0x1c,
    OP_MOD = 0x1d,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_REG0 = 0x50,
    OP_BREG0 = 0x70,
    OP_REGX = 0x90,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

enum { MAX_DEPTH = 16, MAX_OPERATIONS = 256 };

/* Any trouble is noted in `code.failed`. */
struct evaluation {
    struct cursor code;
    struct stack_window *memory;
    const struct unwind_frame *frame;
    size_t depth;
    uint64_t stack[MAX_DEPTH];
};

bool cfi_register(const struct unwind_frame *frame, uint64_t number, uintptr_t *value)
{
    if (number == UNWIND_SP)
        *value = frame->sp;
    else if (number == UNWIND_RETURN && !MACHINE_HAS_LINK_REGISTER)
        *value = frame->pc;
    else if (number < UNWIND_REGISTER_COUNT && unwind_frame_has(frame, (unsigned)number))
        *value = frame->registers[number];
    else
        return false;
    return true;
}

static uint64_t fail(struct evaluation *state)
{
    state->code.failed = true;
    return 0;
}

static void push(struct evaluation *state, uint64_t value)
{
    if (state->depth < MAX_DEPTH)
        state->stack[state->depth++] = value;
    else
        fail(state);
}

static uint64_t pop(struct evaluation *state)
{
    return state->depth > 0 ? state->stack[--state->depth] : fail(state);
}

static uint64_t pick(struct evaluation *state, size_t from_top)
{
    return from_top < state->depth ? state->stack[state->depth - 1 - from_top] : fail(state);
}

/* Moves the top entry beneath the `count` below it. */
static void sink(struct evaluation *state, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t below = pick(state, i + 1);
        if (state->code.failed)
            return;
        state->stack[state->depth - 2 - i] = state->stack[state->depth - 1 - i];
        state->stack[state->depth - 1 - i] = below;
    }
}

static uint64_t read_register(struct evaluation *state, uint64_t number, bool has_offset)
{
    uintptr_t value;
    if (!cfi_register(state->frame, number, &value))
        return fail(state);
    return value + (has_offset ? (uint64_t)cursor_sleb(&state->code) : 0);
}

static uint64_t read_memory(struct evaluation *state, uintptr_t address, size_t size)
{
    uintptr_t value = 0;
    if (state->code.failed || size > sizeof value)
        return fail(state);
    bool is_read = size == sizeof value ? window_read_word(state->memory, address, &value)
                                        : window_read(state->memory, address, &value, size);
    return is_read ? value : fail(state);
}

/* The opcodes come in pairs, unsigned and signed, of 1, 2, 4 and 8 bytes. */
static uint64_t read_constant(struct evaluation *state, uint8_t opcode)
{
    size_t size = (size_t)1 << (opcode - OP_CONST1U) / 2;
    uint64_t value = cursor_unsigned(&state->code, size);
    uint64_t sign = opcode & 1 ? UINT64_C(1) << (size * 8 - 1) : 0;
    return (value ^ sign) - sign;
}

static uint64_t combine(struct evaluation *state, uint8_t opcode)
{
    uint64_t right = pop(state);
    uint64_t left = pop(state);
    switch (opcode) {
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_DIV:
        if (right == UINT64_MAX)
            return -left;
        return right ? (uint64_t)((int64_t)left / (int64_t)right) : fail(state);
    case OP_MOD:
        return right ? left % right : fail(state);
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_SHRA:
        return (uint64_t)((int64_t)left >> LESSER(right, 63));
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return (int64_t)left >= (int64_t)right;
    case OP_GT:
        return (int64_t)left > (int64_t)right;
    case OP_LE:
        return (int64_t)left <= (int64_t)right;
    case OP_LT:
        return (int64_t)left < (int64_t)right;
    default:
        return fail(state);
    }
}

/* The value that an operation pushes. */
static uint64_t compute(struct evaluation *state, uint8_t opcode)
{
    struct cursor *code = &state->code;
    if (opcode >= OP_CONST1U && opcode <= OP_CONST8S)
        return read_constant(state, opcode);
    if (opcode >= OP_LIT0 && opcode < OP_REG0)
        return opcode - OP_LIT0;
    if (opcode >= OP_REG0 && opcode < OP_REGX)
        return read_register(state, (opcode - OP_REG0) % 32, opcode >= OP_BREG0);
    switch (opcode) {
    case OP_REGX:
    case OP_BREGX:
        return read_register(state, cursor_uleb(code), opcode == OP_BREGX);
    case OP_CONSTU:
    case OP_CONSTS:
        return cursor_leb128(code, opcode == OP_CONSTS);
    case OP_DUP:
    case OP_OVER:
        return pick(state, opcode == OP_OVER);
    case OP_PICK:
        return pick(state, cursor_u8(code));
    case OP_DEREF:
        return read_memory(state, pop(state), sizeof(uintptr_t));
    case OP_DEREF_SIZE:
        return read_memory(state, pop(state), cursor_u8(code));
    case OP_ABS:
        return (int64_t)pick(state, 0) < 0 ? -pop(state) : pop(state);
    case OP_NEG:
        return -pop(state);
    case OP_NOT:
        return ~pop(state);
    case OP_PLUS_UCONST:
        return pop(state) + cursor_uleb(code);
    default:
        return combine(state, opcode);
    }
}

static void operate(struct evaluation *state, uint8_t opcode)
{
    if (opcode == OP_SKIP || opcode == OP_BRA) {
        int16_t distance = (int16_t)cursor_u16(&state->code);
        if (opcode == OP_SKIP || pop(state) != 0)
            cursor_seek(&state->code, cursor_offset(&state->code) + (uint64_t)distance);
    } else if (opcode == OP_SWAP || opcode == OP_ROT) {
        sink(state, opcode == OP_SWAP ? 1 : 2);
    } else if (opcode == OP_DROP) {
        pop(state);
    } else if (opcode != OP_NOP) {
        push(state, compute(state, opcode));
    }
}

bool cfi_evaluate(struct cursor code, struct stack_window *memory, const struct unwind_frame *frame,
                  const uintptr_t *cfa, uintptr_t *result)
{
    struct evaluation state = { .code = code, .memory = memory, .frame = frame };
    if (cfa)
        push(&state, *cfa);
    for (size_t count = 0; cursor_left(&state.code) > 0; count++) {
        if (count == MAX_OPERATIONS)
            return false;
        operate(&state, cursor_u8(&state.code));
    }
    *result = pop(&state);
    return !state.code.failed;
}
