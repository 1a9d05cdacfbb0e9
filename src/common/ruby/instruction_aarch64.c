#include "common/ruby/instruction.h"

#include <string.h>

enum { WORD = 4, BRANCH_OVER_LITERAL = 0x14000003, FRAME_REGISTER = 19 };

static const struct {
    uint32_t mask;
    uint32_t bits;
    enum instruction_kind kind;
    uint8_t offset_shift;
    uint8_t offset_bits;
} forms[] = {
    { 0xfc000000, 0x14000000, INSTRUCTION_JUMP, 0, 26 },   /* b */
    { 0xff000010, 0x54000000, INSTRUCTION_BRANCH, 5, 19 }, /* b.cond */
    { 0x7e000000, 0x34000000, INSTRUCTION_BRANCH, 5, 19 }, /* cbz, cbnz */
    { 0x7e000000, 0x36000000, INSTRUCTION_BRANCH, 5, 14 }, /* tbz, tbnz */
    { 0xfc000000, 0x94000000, INSTRUCTION_CALL },          /* bl */
    { 0xfffffc1f, 0xd63f0000, INSTRUCTION_CALL },          /* blr */
    { 0xfffffc1f, 0xd61f0000, INSTRUCTION_JUMP_UNKNOWN },  /* br */
    { 0xfffffc1f, 0xd65f0000, INSTRUCTION_RETURN },
    { 0xfeffffe0, 0xf8000000 | FRAME_REGISTER << 5, INSTRUCTION_SAVE_PC }, /* stur, str */
    { 0xfffffc1f, 0xf27df81f, INSTRUCTION_TEST_TRUTH },                    /* tst #~4 */
};

/* A constant is built 16 bits at a time, or loaded from two words that the code then jumps over. */
static bool decode_constant(const uint8_t *bytes, const uint32_t *words, struct instruction *result)
{
    if ((words[0] & 0xdf800000) == 0xd2800000) { /* movz, movk */
        unsigned shift = (words[0] >> 21 & 3) * 16;
        bool keeps_the_rest = words[0] >> 29 & 1;
        result->constant = (uint64_t)(words[0] >> 5 & UINT16_MAX) << shift;
        result->mask = keeps_the_rest ? (uint64_t)UINT16_MAX << shift : UINT64_MAX;
    } else if ((words[0] & 0xffffffe0) == 0x58000040 && words[1] == BRANCH_OVER_LITERAL) {
        memcpy(&result->constant, bytes + 2 * WORD, sizeof result->constant);
        result->mask = UINT64_MAX;
    } else {
        return false;
    }
    result->kind = INSTRUCTION_CONSTANT;
    return true;
}

bool instruction_decode_aarch64(const uint8_t *bytes, uintptr_t address, struct instruction *result)
{
    uint32_t words[2];
    memcpy(words, bytes, sizeof words);
    *result = (struct instruction){ .size = words[0] == BRANCH_OVER_LITERAL ? 3 * WORD : WORD };
    if (address % WORD != 0)
        return false;
    if (words[0] == BRANCH_OVER_LITERAL || decode_constant(bytes, words, result))
        return true;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if ((words[0] & forms[i].mask) != forms[i].bits)
            continue;
        result->kind = forms[i].kind;
        if (forms[i].offset_bits) {
            unsigned spare_bits = 64 - forms[i].offset_bits;
            uint64_t field = (uint64_t)(words[0] >> forms[i].offset_shift) << spare_bits;
            result->target = address + (uintptr_t)(((int64_t)field >> spare_bits) * WORD);
        }
        break;
    }
    return true;
}
