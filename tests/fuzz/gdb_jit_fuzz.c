/* An object of the GDB JIT interface, as the agent's record of it is read. */
#include "jit_fuzz.h"
#include "tool/decode/jit/process.h"
#include "tool/model/builder.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct finalize finalize = { .profile = builder_create() };
    struct image image = { .finalize = &finalize };
    struct jit_process process = { .image = &image };
    struct buffer record = { 0 };
    struct jit_key_record fixed = { .time_ns = 1, .key = JIT_KEY_GDB | 1 };
    buffer_add(&record, &fixed, sizeof fixed);
    buffer_add(&record, bytes, size);
    if (!jit_journal_read(&process, RECORD_JIT_OBJECT, cursor_over(record.bytes, record.size)))
        abort();
    buffer_free(&record);
    fuzz_use_symbols(&process.symbols[JIT_FROM_GDB]);
    word_map_free(&process.by_key);
    profile_free(finalize.profile);
    return 0;
}
