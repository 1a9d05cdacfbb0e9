/* The getters are as compilers have built them for Ruby. */
#include "support/unit.h"
#include "tool/process/ruby/getter.h"

enum { CODE = 0x10000, TABLE = 0x11008, VM_POINTER = 0x11100, VM = 0x11200, HEAP = 0x11800 };

static uint8_t image[0x2000];

static void put(uintptr_t address, uint64_t word)
{
    memcpy(image + address - CODE, &word, sizeof word);
}

static struct stack_window memory_with(const void *code, size_t size)
{
    memset(image, 0, sizeof image);
    memcpy(image, code, size);
    put(TABLE, VM_POINTER);
    put(VM_POINTER, VM);
    put(VM + 0x450, HEAP);
    put(HEAP + 0x10, 0x20);
    put(HEAP + 0x1b8, 77);
    return (struct stack_window){ CODE, CODE + sizeof image, (uintptr_t)image - CODE };
}

static void assert_result(struct getter_result result, uintptr_t value, uintptr_t address,
                          unsigned bit)
{
    assert_int_equal(result.value, value);
    assert_int_equal(result.address, address);
    assert_int_equal(result.bit, bit);
}

TEST(a_flag_is_found_on_x86_64)
{
    static const char code[] = "\xf3\x0f\x1e\xfa"             /* endbr64 */
                               "\x48\x8d\x05\xf5\x10\0\0"     /* lea VM_POINTER(%rip),%rax */
                               "\x48\x8b\x00"                 /* mov (%rax),%rax */
                               "\x48\x85\xc0\x74\x12"         /* test %rax,%rax; je */
                               "\x48\x8b\x80\x50\x04\0\0"     /* mov 0x450(%rax),%rax */
                               "\x0f\xb6\x40\x10"             /* movzbl 0x10(%rax),%eax */
                               "\xc0\xe8\x05\x83\xe0\x01\xc3" /* shr $5,%al; and $1,%eax; ret */
                               "\x31\xc0\xc3";                /* xor %eax,%eax; ret */
    struct stack_window memory = memory_with(code, sizeof code);
    struct getter_result result;
    assert_true(getter_follow_x86_64(&memory, CODE, &result));
    assert_result(result, 1, HEAP + 0x10, 5);
    put(VM_POINTER, 0);
    assert_true(getter_follow_x86_64(&memory, CODE, &result));
    assert_result(result, 0, 0, 0);
}

TEST(a_call_is_followed_on_x86_64)
{
    static const char code[] = "\x48\x83\xec\x08\xe8\x0c\0\0\0" /* sub $8,%rsp; call */
                               "\x48\x8b\x80\xb8\x01\0\0"       /* mov 0x1b8(%rax),%rax */
                               "\x48\x83\xc4\x08\xc3"           /* add $8,%rsp; ret */
                               "\x48\x8b\x05\xec\x0f\0\0"       /* mov TABLE(%rip),%rax */
                               "\x48\x8b\x00"                   /* mov (%rax),%rax */
                               "\x48\x8b\x80\x50\x04\0\0\xc3";  /* mov 0x450(%rax),%rax; ret */
    struct stack_window memory = memory_with(code, sizeof code);
    struct getter_result result;
    assert_true(getter_follow_x86_64(&memory, CODE, &result));
    assert_result(result, 77, HEAP + 0x1b8, 0);
}

TEST(a_flag_is_found_on_aarch64)
{
    static const uint32_t code[] = {
        0xd503245f, /* bti c */
        0xb0000000, /* adrp x0, TABLE */
        0xf9400400, /* ldr x0, [x0, #8] */
        0xf9400000, /* ldr x0, [x0] */
        0xb40000a0, /* cbz x0 */
        0xf9422800, /* ldr x0, [x0, #0x450] */
        0x39404000, /* ldrb w0, [x0, #16] */
        0xd3451400, /* ubfx x0, x0, #5, #1 */
        0xd65f03c0, /* ret */
        0x52800000, /* mov w0, #0 */
        0xd65f03c0, /* ret */
    };
    struct stack_window memory = memory_with(code, sizeof code);
    struct getter_result result;
    assert_true(getter_follow_aarch64(&memory, CODE, &result));
    assert_result(result, 1, HEAP + 0x10, 5);
    put(VM_POINTER, 0);
    assert_true(getter_follow_aarch64(&memory, CODE, &result));
    assert_result(result, 0, 0, 0);
}

TEST(an_endless_loop_is_no_getter)
{
    struct getter_result result;
    struct stack_window memory = memory_with("\xeb\xfe", 2);
    assert_false(getter_follow_x86_64(&memory, CODE, &result));
    memory = memory_with(&(uint32_t){ 0x94000000 }, 4);
    assert_false(getter_follow_aarch64(&memory, CODE, &result));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flag_is_found_on_x86_64),
        cmocka_unit_test(a_call_is_followed_on_x86_64),
        cmocka_unit_test(a_flag_is_found_on_aarch64),
        cmocka_unit_test(an_endless_loop_is_no_getter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
