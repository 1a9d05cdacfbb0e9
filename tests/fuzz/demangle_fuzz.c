#include <string.h>

#include "tool/symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct buffer symbol = { 0 };
    struct buffer name = { 0 };
    buffer_add(&symbol, bytes, size);
    if (demangle(buffer_string(&symbol), &name) > name.size)
        abort();
    demangle_tidy_cxx(buffer_string(&symbol), &name);
    buffer_free(&name);
    buffer_free(&symbol);
    return 0;
}
