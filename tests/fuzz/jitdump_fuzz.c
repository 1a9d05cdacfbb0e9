/* A jitdump, read by the process that wrote it and by a forked child. */
#include "jit_fuzz.h"
#include "tool/decode/jit/jitdump_read.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    for (uint32_t pid = 1; pid <= 2; pid++) {
        struct jitdump_setting setting = { .pid = pid,
                                           .is_forked = pid == 2,
                                           .possible_times = { 1, INT64_C(1) << 50 },
                                           .unix_offset_ns = INT64_C(1) << 60,
                                           .ns_per_tick = 0.4 };
        struct jit_symbols symbols = { 0 };
        struct jit_flaws flaws = { 0 };
        jitdump_read(cursor_over(bytes, size), &setting, &symbols, &flaws);
        fuzz_use_symbols(&symbols);
    }
    return 0;
}
