/* The decoders of JIT code, beside Zydis and beside what the GNU assembler makes. */
#include <Zydis/Zydis.h>
#include <string.h>

#include "common/ruby/instruction.h"
#include "support/unit.h"

enum { ADDRESS = 0x10000000 };

TEST(x86_64_sizes_and_targets_are_those_of_zydis)
{
    ZydisDecoder zydis;
    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    uint64_t seed = 1;
    size_t compared = 0;
    for (int round = 0; round < 200000; round++) {
        uint8_t bytes[INSTRUCTION_MAX_BYTES];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)random_below(&seed, 256);
        if (round % 2)
            bytes[0] = round % 4 == 1 ? 0x0f : 0x48 | (bytes[0] & 7);
        struct instruction ours;
        ZydisDecodedInstruction theirs;
        /* 0x8f starts AMD's XOP forms too, and processors disagree on jumps with 0x66. */
        if (bytes[0] == 0x8f || bytes[0] == 0x66 ||
            !instruction_decode_x86_64(bytes, ADDRESS, &ours) ||
            !ZYAN_SUCCESS(
                ZydisDecoderDecodeInstruction(&zydis, NULL, bytes, sizeof bytes, &theirs)))
            continue;
        compared++;
        assert_int_equal(ours.size, theirs.length);
        assert_int_equal(ours.kind == INSTRUCTION_BRANCH,
                         theirs.meta.category == ZYDIS_CATEGORY_COND_BR &&
                             theirs.mnemonic != ZYDIS_MNEMONIC_XBEGIN);
        if (ours.kind == INSTRUCTION_BRANCH || ours.kind == INSTRUCTION_JUMP)
            assert_int_equal(ours.target, ADDRESS + theirs.length + theirs.raw.imm[0].value.s);
    }
    assert_true(compared > 50000);
}

static struct instruction x86_64(const char *code, size_t size)
{
    uint8_t bytes[INSTRUCTION_MAX_BYTES] = { 0 };
    struct instruction result;
    memcpy(bytes, code, size);
    assert_true(instruction_decode_x86_64(bytes, ADDRESS, &result));
    assert_int_equal(result.size, size);
    return result;
}

TEST(x86_64_saves_of_the_pc_are_told_from_other_stores)
{
    /* movabs $0x1122334455667788, %rax */
    assert_int_equal(x86_64("\x48\xb8\x88\x77\x66\x55\x44\x33\x22\x11", 10).constant,
                     0x1122334455667788);
    /* mov %rax, (%r13); the same to 8(%r13) and to (%rbp) */
    assert_int_equal(x86_64("\x49\x89\x45\x00", 4).kind, INSTRUCTION_SAVE_PC);
    assert_int_equal(x86_64("\x49\x89\x45\x08", 4).kind, INSTRUCTION_OTHER);
    assert_int_equal(x86_64("\x48\x89\x45\x00", 4).kind, INSTRUCTION_OTHER);
    /* movq $0x601000, (%r13) */
    struct instruction direct = x86_64("\x49\xc7\x45\x00\x00\x10\x60\x00", 8);
    assert_int_equal(direct.kind, INSTRUCTION_SAVE_PC);
    assert_int_equal(direct.constant, 0x601000);
}

static struct instruction aarch64(uint32_t first, uint32_t second, uint64_t literal)
{
    uint64_t words[2] = { (uint64_t)second << 32 | first, literal };
    struct instruction result;
    assert_true(instruction_decode_aarch64((const uint8_t *)words, ADDRESS, &result));
    return result;
}

TEST(aarch64_instructions_have_their_kinds_and_targets)
{
    static const struct {
        uint32_t word;
        enum instruction_kind kind;
        int offset;
    } cases[] = {
        { 0x17fffffe, INSTRUCTION_JUMP, -8 },     /* b .-8 */
        { 0x54000201, INSTRUCTION_BRANCH, 64 },   /* b.ne .+64 */
        { 0xb4ffffe1, INSTRUCTION_BRANCH, -4 },   /* cbz x1, .-4 */
        { 0x36000081, INSTRUCTION_BRANCH, 16 },   /* tbz w1, #0, .+16 */
        { 0xd63f0200, INSTRUCTION_CALL },         /* blr x16 */
        { 0xd61f0160, INSTRUCTION_JUMP_UNKNOWN }, /* br x11 */
        { 0xd65f03c0, INSTRUCTION_RETURN },
        { 0xf800026b, INSTRUCTION_SAVE_PC },    /* stur x11, [x19] */
        { 0xf900026b, INSTRUCTION_SAVE_PC },    /* str x11, [x19] */
        { 0xf800826b, INSTRUCTION_OTHER },      /* stur x11, [x19, #8] */
        { 0xf27df83f, INSTRUCTION_TEST_TRUTH }, /* tst x1, #~4 */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instruction found = aarch64(cases[i].word, 0, 0);
        assert_int_equal(found.kind, cases[i].kind);
        if (cases[i].offset)
            assert_int_equal(found.target, ADDRESS + cases[i].offset);
    }
}

TEST(aarch64_constants_come_in_parts_or_from_a_literal)
{
    struct instruction low = aarch64(0xd282468b, 0, 0);  /* mov x11, #0x1234 */
    struct instruction high = aarch64(0xf2d5554b, 0, 0); /* movk x11, #0xaaaa, lsl #32 */
    assert_int_equal(low.mask, UINT64_MAX);
    assert_int_equal((low.constant & ~high.mask) | high.constant, 0xaaaa00001234);
    /* ldr x11, .+8; b .+12 */
    assert_int_equal(aarch64(0x5800004b, 0x14000003, 0xaaaa12345678).constant, 0xaaaa12345678);
    assert_int_equal(aarch64(0x14000003, 0, 0).size, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_64_sizes_and_targets_are_those_of_zydis),
        cmocka_unit_test(x86_64_saves_of_the_pc_are_told_from_other_stores),
        cmocka_unit_test(aarch64_instructions_have_their_kinds_and_targets),
        cmocka_unit_test(aarch64_constants_come_in_parts_or_from_a_literal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
