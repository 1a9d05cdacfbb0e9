/* What the fuzzers of the JIT interfaces share. */
#ifndef TESTS_FUZZ_JIT_FUZZ_H
#define TESTS_FUZZ_JIT_FUZZ_H

#include "tool/decode/jit/symbols.h"
#include "tool/decode/jit/v8_names.h"
#include "tool/util/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Copies all that a symbol points to, so that a sanitizer sees what lies outside its memory. */
static inline void fuzz_use_symbol(const struct jit_symbol *symbol, uint64_t address)
{
    struct buffer copy = { 0 };
    struct v8_place place = v8_place_in_name(symbol->name);
    const struct jit_line *line = jit_symbol_line(symbol, address);
    if (address < symbol->start || address >= symbol->end)
        abort();
    buffer_add_string(&copy, symbol->name);
    if (place.script)
        buffer_add(&copy, place.script, place.script_size);
    if (symbol->bytes)
        buffer_add(&copy, symbol->bytes, symbol->end - symbol->start);
    if (line && line->file)
        buffer_add_string(&copy, line->file);
    buffer_free(&copy);
}

/* Looks up the addresses that the seeds have names for, and frees the symbols. */
static inline void fuzz_use_symbols(struct jit_symbols *symbols)
{
    for (uint64_t address = 0x1000; address < 0x1400; address += 0x18) {
        const struct jit_symbol *first = jit_symbols_after(symbols, address, INT64_MIN, 0);
        const struct jit_symbol *last = jit_symbols_before(symbols, address, INT64_MAX, 0);
        if (!first != !last)
            abort();
        if (first) {
            fuzz_use_symbol(first, address);
            fuzz_use_symbol(last, address);
        }
    }
    jit_symbols_free(symbols);
}

#endif
