/* The size, flow and target of x86-64 instructions, from the bits alone. Recording needs no more,
 * so a chiri that is built without Zydis writes the same profiles. */
#include "tool/disasm/decoders.h"

enum { LONGEST_INSTRUCTION = 15, TWO_BYTE_MAP = 1, IMMEDIATE_MAP = 3 };

/* What follows each opcode. A capital has a ModRM byte first.
 *   . M nothing   b B a byte   w two bytes   e three   z Z two or four   v two, four or eight
 *   a an address   j k a distance of one byte, of four   T like B or Z for `test`, or else like M
 *   p it is a prefix   x it is no instruction of a program's */
static const char operands[2][16][17] = {
    { "MMMMbzxxMMMMbzxx", "MMMMbzxxMMMMbzxx", "MMMMbzpxMMMMbzpx", "MMMMbzpxMMMMbzpx",
      "pppppppppppppppp", "................", "xxxMppppzZbB....", "jjjjjjjjjjjjjjjj",
      "BZxBMMMMMMMMMMMM", "..........x.....", "aaaa....bz......", "bbbbbbbbvvvvvvvv",
      "BBw.xxBZe.w..bx.", "MMMMxxx.MMMMMMMM", "jjjjbbbbkkxj....", "p.pp..TT......MM" },
    { "MMMMx.....x.xM.B", "MMMMMMMMMMMMMMMM", "xxxxxxxxMMMMMMMM", "......x.xxxxxxxx",
      "MMMMMMMMMMMMMMMM", "MMMMMMMMMMMMMMMM", "MMMMMMMMMMMMMMMM", "BBBBMMM.MMMMMMMM",
      "kkkkkkkkkkkkkkkk", "MMMMMMMMMMMMMMMM", "...MBMMM...MBMMM", "MMMMMMMMMMBMMMMM",
      "MMBMBBBM........", "MMMMMMMMMMMMMMMM", "MMMMMMMMMMMMMMMM", "MMMMMMMMMMMMMMMM" },
};

struct encoding {
    unsigned map;
    uint8_t opcode;
    uint8_t extension; /* the middle of the ModRM byte */
    size_t operand_bytes;
    size_t address_bytes;
};

static char operands_of(unsigned map, uint8_t opcode)
{
    if (map > TWO_BYTE_MAP)
        return map == IMMEDIATE_MAP ? 'B' : 'M';
    return operands[map][opcode >> 4][opcode & 15];
}

static uint8_t next_byte(struct cursor *code)
{
    return (uint8_t)cursor_unsigned(code, 1);
}

static struct encoding read_opcode(struct cursor *code)
{
    struct encoding encoding = { .operand_bytes = 4, .address_bytes = 8 };
    bool is_wide = false;
    uint8_t byte;
    while (operands_of(0, byte = next_byte(code)) == 'p') {
        is_wide = (byte & 0xf8) == 0x48;
        if (byte == 0x66)
            encoding.operand_bytes = 2;
        if (byte == 0x67)
            encoding.address_bytes = 4;
    }
    if (is_wide)
        encoding.operand_bytes = 8;
    if (byte == 0x0f) {
        byte = next_byte(code);
        encoding.map = byte == 0x38 ? 2 : byte == 0x3a ? IMMEDIATE_MAP : TWO_BYTE_MAP;
        byte = encoding.map == TWO_BYTE_MAP ? byte : next_byte(code);
    } else if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) { /* VEX and EVEX */
        uint8_t map = next_byte(code) & 7;
        encoding.map = byte == 0xc5 ? TWO_BYTE_MAP : map;
        cursor_bytes(code, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
        byte = next_byte(code);
    }
    encoding.opcode = byte;
    return encoding;
}

/* Returns whether the operand lies at `*distance` from the instruction's end. */
static bool read_modrm(struct cursor *code, struct encoding *encoding, int64_t *distance)
{
    uint8_t modrm = next_byte(code);
    uint8_t mode = modrm >> 6;
    encoding->extension = modrm >> 3 & 7;
    if (mode == 3)
        return false;
    uint8_t base = (modrm & 7) == 4 ? next_byte(code) & 7 : modrm & 7;
    if (mode > 0 || base == 5)
        *distance = (int32_t)cursor_unsigned(code, mode == 1 ? 1 : 4);
    return mode == 0 && (modrm & 7) == 5 && encoding->address_bytes == 8;
}

static size_t immediate_bytes(char kind, const struct encoding *encoding)
{
    size_t at_most_four = encoding->operand_bytes == 2 ? 2 : 4;
    switch (kind) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return at_most_four;
    case 'v':
        return encoding->operand_bytes;
    case 'a':
        return encoding->address_bytes;
    case 'T':
        return encoding->extension > 1 ? 0 : encoding->opcode & 1 ? at_most_four : 1;
    default:
        return 0;
    }
}

static enum instruction_flow flow_of(const struct encoding *encoding, bool has_distance)
{
    switch (encoding->map << 8 | encoding->opcode) {
    case 0xe8:
        return FLOW_CALL;
    case 0xe9:
    case 0xeb:
        return FLOW_JUMP;
    case 0xff:
        return encoding->extension / 2 == 1   ? FLOW_CALL
               : encoding->extension / 2 == 2 ? FLOW_JUMP
                                              : FLOW_ONWARD;
    case 0xc2: /* the returns, int3 and ud2 */
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xcc:
    case 0x10b:
        return FLOW_STOP;
    default:
        return has_distance ? FLOW_BRANCH : FLOW_ONWARD;
    }
}

bool outline_x86_64(void *state, const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    (void)state;
    struct cursor code =
        cursor_over(bytes, size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION);
    struct encoding encoding = read_opcode(&code);
    char kind = operands_of(encoding.map, encoding.opcode);
    int64_t distance = 0;
    bool is_relative = kind >= 'A' && kind <= 'Z' && read_modrm(&code, &encoding, &distance);
    bool has_distance = kind == 'j' || kind == 'k';
    if (has_distance)
        distance = kind == 'j' ? (int8_t)next_byte(&code) : (int32_t)cursor_unsigned(&code, 4);
    cursor_bytes(&code, immediate_bytes(kind, &encoding));
    if (code.failed || kind == 'x' || kind == 'p')
        return false;
    instruction->size = (uint8_t)cursor_offset(&code);
    instruction->flow = flow_of(&encoding, has_distance);
    if (is_relative || has_distance)
        instruction->target = instruction->address + instruction->size + distance;
    return true;
}
