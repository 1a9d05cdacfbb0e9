/* The registers of a thread that is in glibc's setcontext on AArch64, called by swapcontext. */
#include "common/unwind/context_switch.h"

#include "support/unit.h"

enum { STUB = 0x5000, IN_SETCONTEXT = 0x3000, CONTEXT = 0x9000, NEW_SP = 0x7000, OLD_SP = 0x8000 };
/* The words of a ucontext_t. */
enum { MASK = 5, X0 = 23, SP = 54, PC = 55, WORDS, LINK = 30 };

static uint64_t read_word(void *context, uint64_t address)
{
    if (address == STUB)
        return UINT64_C(0xaa0103fed503249f);
    uint64_t index = (address - CONTEXT) / sizeof address;
    return index < WORDS ? ((const uint64_t *)context)[index] : 0;
}

/* Gives whether it was resolved. `x1` is the second argument of setcontext's system call. */
static bool resolve(uint64_t next_pc, uint64_t x1, uint64_t *pc, uint64_t *link)
{
    uint64_t context[WORDS] = {
        [X0 + 1] = 0x111, [X0 + LINK] = 0x222, [SP] = NEW_SP, [PC] = next_pc
    };
    uint64_t registers[LINK + 1] = { [1] = x1, [9] = CONTEXT, [LINK] = STUB };
    uint64_t sp = OLD_SP;
    *pc = IN_SETCONTEXT;
    bool is_resolved = context_switch_resolve(registers, &sp, pc, read_word, context);
    assert_int_equal(sp, is_resolved ? NEW_SP : OLD_SP);
    *link = registers[LINK];
    return is_resolved;
}

TEST(a_context_that_was_left_by_swapcontext_returns_to_its_caller)
{
    uint64_t pc, link;
    assert_true(resolve(STUB, 0, &pc, &link));
    assert_int_equal(pc, STUB + 8);
    assert_int_equal(link, 0x111);
}

TEST(a_new_context_stands_at_its_first_instruction)
{
    uint64_t pc, link;
    assert_true(resolve(0x1234, CONTEXT + MASK * sizeof pc, &pc, &link));
    assert_int_equal(pc, 0x1234);
    assert_int_equal(link, 0x222);
}

TEST(a_register_that_nothing_shows_to_hold_a_context_is_not_followed)
{
    uint64_t pc, link;
    assert_false(resolve(0x1234, 0, &pc, &link));
    assert_int_equal(pc, IN_SETCONTEXT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_context_that_was_left_by_swapcontext_returns_to_its_caller),
        cmocka_unit_test(a_new_context_stands_at_its_first_instruction),
        cmocka_unit_test(a_register_that_nothing_shows_to_hold_a_context_is_not_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
