/* The decoder of builds without Zydis, beside Zydis. */
#include "support/unit.h"
#include "tool/disasm/decoders.h"

enum { ADDRESS = 0x10000000 };

/* False where there is nothing to compare. */
static bool compare(void *zydis, const uint8_t *bytes, size_t size)
{
    static const char *const left_out[] = { "xbegin", "xabort",  "xend", " cr",  " dr",
                                            "extrq",  "insertq", "jkzd", "jknzd" };
    struct instruction theirs = { .address = ADDRESS };
    struct instruction ours = theirs;
    if (!x86_64_decoder.decode(zydis, bytes, size, &theirs))
        return false;
    for (size_t i = 0; i < COUNT_OF(left_out); i++) {
        if (strstr(theirs.text, left_out[i]))
            return false;
    }
    if (!outline_x86_64(NULL, bytes, size, &ours) || ours.size != theirs.size ||
        ours.flow != theirs.flow || ours.target != theirs.target)
        fail_msg("%02x %02x %02x %02x is %s", bytes[0], bytes[1], bytes[2], bytes[3], theirs.text);
    assert_false(outline_x86_64(NULL, bytes, ours.size - 1, &theirs));
    return true;
}

TEST(sizes_flows_and_targets_are_those_of_zydis)
{
    static const char *const starts[] = { "",         "\x48",     "\x66",         "\x67",
                                          "\x66\x49", "\x0f",     "\x66\x0f",     "\xf3\x0f",
                                          "\xc5\xfd", "\xc4\xe2", "\xc4\xe3\x7d", "\x66\x0f\x38",
                                          "\x62\xf1", "\x62\xf2", "\x62\xf3\x7d", "\x66\x0f\x3a" };
    void *zydis = x86_64_decoder.create(true);
    uint64_t seed = 1;
    size_t compared = 0;
    for (size_t round = 0; round < 100000; round++) {
        uint8_t bytes[16];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)random_below(&seed, 256);
        const char *start = starts[round % COUNT_OF(starts)];
        for (size_t i = 0; start[i]; i++)
            bytes[i] = (uint8_t)start[i];
        /* AMD's XOP forms, which no processor has had since 2017. */
        if (!memchr(bytes, 0x8f, 4))
            compared += compare(zydis, bytes, sizeof bytes);
    }
    assert_true(compared > 30000);
    x86_64_decoder.destroy(zydis);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_flows_and_targets_are_those_of_zydis),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
