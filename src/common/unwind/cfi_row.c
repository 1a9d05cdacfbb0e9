#include "common/unwind/cfi.h"

/* DW_CFA_*. The last three carry an operand in their low six bits. */
enum {
    OP_NOP = 0x00,
    OP_SET_LOC = 0x01,
    OP_ADVANCE_LOC1 = 0x02,
    OP_ADVANCE_LOC2 = 0x03,
    OP_ADVANCE_LOC4 = 0x04,
    OP_OFFSET_EXTENDED = 0x05,
    OP_RESTORE_EXTENDED = 0x06,
    OP_UNDEFINED = 0x07,
    OP_SAME_VALUE = 0x08,
    OP_REGISTER = 0x09,
    OP_REMEMBER_STATE = 0x0a,
    OP_RESTORE_STATE = 0x0b,
    OP_DEF_CFA = 0x0c,
    OP_DEF_CFA_REGISTER = 0x0d,
    OP_DEF_CFA_OFFSET = 0x0e,
    OP_DEF_CFA_EXPRESSION = 0x0f,
    OP_EXPRESSION = 0x10,
    OP_OFFSET_EXTENDED_SF = 0x11,
    OP_DEF_CFA_SF = 0x12,
    OP_DEF_CFA_OFFSET_SF = 0x13,
    OP_VAL_OFFSET = 0x14,
    OP_VAL_OFFSET_SF = 0x15,
    OP_VAL_EXPRESSION = 0x16,
    OP_NEGATE_RA_STATE_WITH_PC = 0x2c,
    OP_NEGATE_RA_STATE = 0x2d,
    OP_ARGS_SIZE = 0x2e,
    OP_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    OP_ADVANCE_LOC = 0x40,
    OP_OFFSET = 0x80,
    OP_RESTORE = 0xc0,
    OP_OPERAND_MASK = 0x3f,
};

/* Each state that is still remembered at the wanted address costs a pass over the program. */
enum { MAX_OPEN_STATES = 64 };

enum action {
    ACTION_NONE,
    ACTION_PLACE,
    ACTION_RESTORE,
    ACTION_REMEMBER_STATE,
    ACTION_RESTORE_STATE,
    ACTION_CFA,
    ACTION_CFA_REGISTER,
    ACTION_CFA_OFFSET,
    ACTION_CFA_EXPRESSION,
};

struct instruction {
    enum action action;
    enum cfi_place place;
    uint64_t column;
    uint64_t value;
};

struct program {
    const struct unwind_module *module;
    const struct cfi_entry *entry;
    struct cursor code;
    uintptr_t location;
};

enum operand { UNSIGNED, FACTORED, SIGNED_FACTORED, NEGATED_FACTORED, BLOCK, ABSENT };

/* The instructions that do not move the location, and whose operands follow the first byte. */
static const struct form {
    bool is_valid;
    uint8_t action;
    bool has_column;
    uint8_t operand;
    uint8_t place;
} forms[OP_ADVANCE_LOC] = {
    [OP_NOP] = { true, ACTION_NONE, false, ABSENT },
    [OP_OFFSET_EXTENDED] = { true, ACTION_PLACE, true, FACTORED, CFI_AT_OFFSET },
    [OP_RESTORE_EXTENDED] = { true, ACTION_RESTORE, true, ABSENT },
    [OP_UNDEFINED] = { true, ACTION_PLACE, true, ABSENT, CFI_UNDEFINED },
    [OP_SAME_VALUE] = { true, ACTION_PLACE, true, ABSENT, CFI_UNCHANGED },
    [OP_REGISTER] = { true, ACTION_PLACE, true, UNSIGNED, CFI_IN_REGISTER },
    [OP_REMEMBER_STATE] = { true, ACTION_REMEMBER_STATE, false, ABSENT },
    [OP_RESTORE_STATE] = { true, ACTION_RESTORE_STATE, false, ABSENT },
    [OP_DEF_CFA] = { true, ACTION_CFA, true, UNSIGNED },
    [OP_DEF_CFA_REGISTER] = { true, ACTION_CFA_REGISTER, true, ABSENT },
    [OP_DEF_CFA_OFFSET] = { true, ACTION_CFA_OFFSET, false, UNSIGNED },
    [OP_DEF_CFA_EXPRESSION] = { true, ACTION_CFA_EXPRESSION, false, BLOCK },
    [OP_EXPRESSION] = { true, ACTION_PLACE, true, BLOCK, CFI_AT_EXPRESSION },
    [OP_OFFSET_EXTENDED_SF] = { true, ACTION_PLACE, true, SIGNED_FACTORED, CFI_AT_OFFSET },
    [OP_DEF_CFA_SF] = { true, ACTION_CFA, true, SIGNED_FACTORED },
    [OP_DEF_CFA_OFFSET_SF] = { true, ACTION_CFA_OFFSET, false, SIGNED_FACTORED },
    [OP_VAL_OFFSET] = { true, ACTION_PLACE, true, FACTORED, CFI_IS_OFFSET },
    [OP_VAL_OFFSET_SF] = { true, ACTION_PLACE, true, SIGNED_FACTORED, CFI_IS_OFFSET },
    [OP_VAL_EXPRESSION] = { true, ACTION_PLACE, true, BLOCK, CFI_IS_EXPRESSION },
    /* Every return address is stripped, so whether it is signed need not be followed. */
    [OP_NEGATE_RA_STATE_WITH_PC] = { true, ACTION_NONE, false, ABSENT },
    [OP_NEGATE_RA_STATE] = { true, ACTION_NONE, false, ABSENT },
    [OP_ARGS_SIZE] = { true, ACTION_NONE, false, UNSIGNED },
    [OP_NEGATIVE_OFFSET_EXTENDED] = { true, ACTION_PLACE, true, NEGATED_FACTORED, CFI_AT_OFFSET },
};

static uint64_t read_operand(struct program *program, enum operand operand)
{
    struct cursor *code = &program->code;
    uint64_t factor = (uint64_t)program->entry->data_alignment;
    uint64_t position = cursor_offset(code) - program->entry->program;
    switch (operand) {
    case UNSIGNED:
        return cursor_uleb(code);
    case FACTORED:
        return cursor_uleb(code) * factor;
    case SIGNED_FACTORED:
        return (uint64_t)cursor_sleb(code) * factor;
    case NEGATED_FACTORED:
        return -cursor_uleb(code) * factor;
    case BLOCK:
        cursor_bytes(code, cursor_uleb(code));
        return position;
    default:
        return 0;
    }
}

static struct instruction decode(struct program *program)
{
    struct cursor *code = &program->code;
    uint64_t code_alignment = program->entry->code_alignment;
    uint8_t opcode = cursor_u8(code);
    uint8_t low_bits = opcode & OP_OPERAND_MASK;
    if (opcode >= OP_RESTORE)
        return (struct instruction){ .action = ACTION_RESTORE, .column = low_bits };
    if (opcode >= OP_OFFSET)
        return (struct instruction){ ACTION_PLACE, CFI_AT_OFFSET, low_bits,
                                     read_operand(program, FACTORED) };
    if (opcode >= OP_ADVANCE_LOC) {
        program->location += low_bits * code_alignment;
    } else if (forms[opcode].is_valid) {
        const struct form *form = &forms[opcode];
        uint64_t column = form->has_column ? cursor_uleb(code) : 0;
        return (struct instruction){ form->action, form->place, column,
                                     read_operand(program, form->operand) };
    } else if (opcode >= OP_ADVANCE_LOC1 && opcode <= OP_ADVANCE_LOC4) {
        size_t size = (size_t)1 << (opcode - OP_ADVANCE_LOC1);
        program->location += cursor_unsigned(code, size) * code_alignment;
    } else if (opcode == OP_SET_LOC) {
        program->location =
            cfi_read_pointer(program->module, code, program->entry->pointer_encoding);
    } else {
        code->failed = true;
    }
    return (struct instruction){ .action = ACTION_NONE };
}

static bool has_more(const struct program *program, uintptr_t address)
{
    return cursor_left(&program->code) > 0 && program->location <= address;
}

/* What lies between remembering a state and restoring it has no effect afterwards. To look ahead
 * and skip it takes the place of a stack of rows, for which a signal handler has no room. */
static bool skip_to_restore(struct program *program, uintptr_t address)
{
    struct program ahead = *program;
    for (size_t depth = 1; has_more(&ahead, address);) {
        enum action action = decode(&ahead).action;
        depth += action == ACTION_REMEMBER_STATE;
        if (action == ACTION_RESTORE_STATE && --depth == 0) {
            *program = ahead;
            return true;
        }
    }
    return false;
}

static bool apply(struct instruction instruction, const struct cfi_row *initial,
                  struct cfi_row *row)
{
    uint64_t column = instruction.column;
    int32_t value = (int32_t)instruction.value;
    enum action action = instruction.action;
    if (action == ACTION_PLACE && column < MACHINE_COLUMN_COUNT) {
        row->places[column] = (uint8_t)instruction.place;
        row->values[column] = value;
    } else if (action == ACTION_RESTORE && column < MACHINE_COLUMN_COUNT) {
        row->places[column] = initial->places[column];
        row->values[column] = initial->values[column];
    } else if (action == ACTION_CFA_EXPRESSION) {
        row->cfa_is_expression = true;
        row->cfa_expression = value;
    }
    if (action == ACTION_CFA || action == ACTION_CFA_REGISTER) {
        row->cfa_is_expression = false;
        row->cfa_register = (uint8_t)LESSER(column, UINT8_MAX);
    }
    if (action == ACTION_CFA || action == ACTION_CFA_OFFSET)
        row->cfa_offset = value;
    return action != ACTION_RESTORE_STATE && (uint64_t)value == instruction.value;
}

static bool run(struct program *program, size_t offset, size_t size, uintptr_t address,
                const struct cfi_row *initial, struct cfi_row *row)
{
    program->code = cursor_over(program->module->tables, offset + size);
    cursor_seek(&program->code, offset);
    for (size_t open_states = 0; has_more(program, address);) {
        struct instruction instruction = decode(program);
        if (instruction.action == ACTION_REMEMBER_STATE)
            open_states += !skip_to_restore(program, address);
        if (open_states > MAX_OPEN_STATES || !apply(instruction, initial, row))
            return false;
    }
    return !program->code.failed;
}

bool cfi_find_row(const struct unwind_module *module, const struct cfi_entry *entry,
                  uintptr_t address, struct cfi_row *row)
{
    struct program program = { .module = module, .entry = entry, .location = entry->start };
    struct cfi_row initial = { .cfa_register = UINT8_MAX };
    if (!run(&program, entry->common_program, entry->common_program_size, address, &initial,
             &initial))
        return false;
    *row = initial;
    return run(&program, entry->program, entry->program_size, address, &initial, row);
}

struct cursor cfi_expression(const struct unwind_module *module, const struct cfi_entry *entry,
                             int32_t value)
{
    struct cursor tables = cursor_over(module->tables, module->tables_size);
    cursor_seek(&tables, entry->program + (size_t)value);
    return cursor_slice(&tables, cursor_uleb(&tables));
}
