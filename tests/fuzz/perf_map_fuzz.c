/* A perf map, which was seen when it had grown to half its size. */
#include "jit_fuzz.h"
#include "tool/decode/jit/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct jit_symbols symbols = { 0 };
    perf_map_growth growth = { 0 };
    VECTOR_PUSH(&growth, (struct jit_map_size_record){ .time_ns = 1, .size = size / 2 });
    struct jit_flaws flaws = perf_map_read((const char *)bytes, size, &growth, &symbols);
    if (flaws.count + symbols.rows.count > size)
        abort();
    fuzz_use_symbols(&symbols);
    VECTOR_FREE(&growth);
    return 0;
}
