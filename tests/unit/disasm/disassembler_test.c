/* The bytes are GNU as's, and the targets those that objdump shows. */
#include "tool/disasm/disassembler.h"

#include "support/unit.h"

enum { START = 0x1000 };

struct expected {
    const char *text;
    uint64_t target;
    enum instruction_flow flow;
    enum instruction_delay delay;
};

static void check(enum architecture architecture, const void *bytes, size_t size,
                  const struct expected *expected, size_t count)
{
    struct disassembler *disassembler = disassembler_create(architecture, true);
    struct cursor code = cursor_over(bytes, size);
    struct instruction instruction;
    for (size_t i = 0; i < count; i++) {
        assert_true(disassembler_next(disassembler, &code, START, &instruction));
        assert_string_equal(instruction.text, expected[i].text);
        assert_int_equal(instruction.target, expected[i].target);
        assert_int_equal(instruction.flow, expected[i].flow);
        assert_int_equal(instruction.delay, expected[i].delay);
    }
    assert_false(disassembler_next(disassembler, &code, START, &instruction));
    disassembler_free(disassembler);
}

TEST(x86_64_with_avx_512)
{
    static const char bytes[] =
        "\x62\xf2\x6d\x49\xb8\x48\x01\xf0\x0f\xc1\x07\x48\x8b\x05\x00\x01\x00\x00"
        "\xf2\x0f\x5e\xc1\x75\xe8\xe8\x00\x01\x00\x00\xff\xe0\xc3\x06\xe8";
    static const struct expected expected[] = {
        { "vfmadd231ps zmm1 {k1}, zmm2, [rax+0x40]", .delay = DELAY_LOAD },
        { "lock xadd [rdi], eax", .delay = DELAY_ATOMIC },
        { "mov rax, [0x1112]", 0x1112, .delay = DELAY_LOAD },
        { "divsd xmm0, xmm1", .delay = DELAY_DIVISION },
        { "jne 0x1000", 0x1000, FLOW_BRANCH },
        { "call 0x111d", 0x111d, FLOW_CALL },
        { "jmp rax", 0, FLOW_JUMP },
        { "ret", 0, FLOW_STOP },
        { ".byte 0x06", 0, FLOW_STOP },
        { ".byte 0xe8", 0, FLOW_STOP },
    };
    check(ARCHITECTURE_X86_64, bytes, sizeof bytes - 1, expected, COUNT_OF(expected));
}

TEST(aarch64_with_addresses_in_two_steps)
{
    static const uint32_t words[] = { 0xb0000020, 0x91006000, 0x1ac20c20, 0x54ffffa1,
                                      0x94000040, 0x36180041, 0xd65f03c0, 0xffffffff };
    static const struct expected expected[] = {
        { "adrp x0, #0x6000" },
        { "add x0, x0, #0x18", 0x6018 },
        { "sdiv w0, w1, w2", .delay = DELAY_DIVISION },
        { "b.ne #0x1000", 0x1000, FLOW_BRANCH },
        { "bl #0x1110", 0x1110, FLOW_CALL },
        { "tbz w1, #3, #0x101c", 0x101c, FLOW_BRANCH },
        { "ret", 0, FLOW_STOP },
        { ".inst 0xffffffff" },
    };
    check(ARCHITECTURE_AARCH64, words, sizeof words, expected, COUNT_OF(expected));
}

TEST(an_unknown_architecture_is_refused)
{
    assert_null(disassembler_create(ARCHITECTURE_UNKNOWN, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_64_with_avx_512),
        cmocka_unit_test(aarch64_with_addresses_in_two_steps),
        cmocka_unit_test(an_unknown_architecture_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
