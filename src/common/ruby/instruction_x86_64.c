#include "common/ruby/instruction.h"

#include "common/base/cursor.h"

enum { OPERAND_SIZE_PREFIX = 0x66, ESCAPE = 0x0f, REX_WIDE = 8, REX_BASE = 1 };

/* What follows each opcode, sixteen opcodes a row.
 *     .  not emitted     -  nothing        m  an operand
 *     b  a byte          z  2 or 4 bytes   v  as many bytes as the register has
 *     B  m, then b       Z  m, then z      t  B or Z for a test, else m */
static const char plain_forms[] = "mmmmbz..mmmmbz.."
                                  "................"
                                  "mmmmbz..mmmmbz.."
                                  "mmmmbz..mmmmbz.."
                                  "................"
                                  "----------------"
                                  "...m....zZbB...."
                                  "bbbbbbbbbbbbbbbb"
                                  "BZ.Bmmmmmmmm.m.m"
                                  "-.......--..--.."
                                  "........bz......"
                                  "bbbbbbbbvvvvvvvv"
                                  "BB.-..BZ.-......"
                                  ".m.m............"
                                  "........zz.b...."
                                  "......tt......mm";

static char escaped_form(uint8_t opcode)
{
    if (opcode >> 4 == 0x8)
        return 'z';
    if (opcode == 0xba)
        return 'B';
    bool has_operand = opcode >> 4 == 0x4 || opcode >> 4 == 0x9 || opcode == 0x1f ||
                       opcode == 0xa3 || opcode == 0xaf || (opcode & 0xf6) == 0xb6;
    return has_operand ? 'm' : '.';
}

struct parts {
    uint8_t rex;
    bool is_short;
    bool is_escaped;
    uint8_t opcode;
    uint8_t extension;  /* the register field of the operand byte */
    bool is_pc_operand; /* [r13] */
    int64_t immediate;
};

static int64_t read_signed(struct cursor *code, size_t size)
{
    unsigned spare_bits = 64 - 8 * (unsigned)size;
    return size ? (int64_t)(cursor_unsigned(code, size) << spare_bits) >> spare_bits : 0;
}

static void read_operand(struct cursor *code, struct parts *parts)
{
    uint8_t byte = cursor_u8(code);
    unsigned mode = byte >> 6;
    unsigned base = byte & 7;
    parts->extension = byte >> 3 & 7;
    if (mode == 3)
        return;
    if (base == 4)
        base = cursor_u8(code) & 7;
    int64_t displacement = read_signed(code, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
    parts->is_pc_operand = (byte & 0xc7) == 0x45 && (parts->rex & REX_BASE) && displacement == 0;
}

static size_t immediate_size(char form, const struct parts *parts)
{
    size_t full = parts->is_short ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return parts->rex & REX_WIDE ? 8 : full;
    case 't':
        return parts->extension > 1 ? 0 : parts->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

static enum instruction_kind kind_of(const struct parts *parts)
{
    uint8_t opcode = parts->opcode;
    if (parts->is_escaped)
        return opcode >> 4 == 0x8 ? INSTRUCTION_BRANCH : INSTRUCTION_OTHER;
    if (opcode >> 4 == 0x7)
        return INSTRUCTION_BRANCH;
    if (opcode == 0xe9 || opcode == 0xeb)
        return INSTRUCTION_JUMP;
    if (opcode == 0xe8 || (opcode == 0xff && parts->extension == 2))
        return INSTRUCTION_CALL;
    if (opcode == 0xff && parts->extension == 4)
        return INSTRUCTION_JUMP_UNKNOWN;
    if (opcode == 0xc3)
        return INSTRUCTION_RETURN;
    if ((opcode & 0xf8) == 0xb8)
        return INSTRUCTION_CONSTANT;
    if ((opcode == 0x89 || opcode == 0xc7) && parts->is_pc_operand)
        return INSTRUCTION_SAVE_PC;
    /* All bits but nil's, which is 8 in Ruby 3.1 and 4 later. */
    if (opcode == 0xf7 && (parts->immediate == ~4 || parts->immediate == ~8))
        return INSTRUCTION_TEST_TRUTH;
    return INSTRUCTION_OTHER;
}

bool instruction_decode_x86_64(const uint8_t *bytes, uintptr_t address, struct instruction *result)
{
    struct cursor code = cursor_over(bytes, INSTRUCTION_MAX_BYTES);
    struct parts parts = { .opcode = cursor_u8(&code) };
    parts.is_short = parts.opcode == OPERAND_SIZE_PREFIX;
    if (parts.is_short)
        parts.opcode = cursor_u8(&code);
    if (parts.opcode >> 4 == 0x4) {
        parts.rex = parts.opcode;
        parts.opcode = cursor_u8(&code);
    }
    parts.is_escaped = parts.opcode == ESCAPE;
    if (parts.is_escaped)
        parts.opcode = cursor_u8(&code);
    char form = parts.is_escaped ? escaped_form(parts.opcode) : plain_forms[parts.opcode];
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        read_operand(&code, &parts);
    parts.immediate = read_signed(&code, immediate_size(form, &parts));

    *result = (struct instruction){ .kind = kind_of(&parts), .size = cursor_offset(&code) };
    result->target = address + result->size + (uintptr_t)parts.immediate;
    if (result->kind == INSTRUCTION_CONSTANT ||
        (result->kind == INSTRUCTION_SAVE_PC && form == 'Z')) {
        result->constant = (uint64_t)parts.immediate & (parts.rex & REX_WIDE ? ~0ULL : UINT32_MAX);
        result->mask = UINT64_MAX;
    }
    return form != '.' && !code.failed;
}
