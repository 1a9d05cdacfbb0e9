/* A main() in libFuzzer's place, for the tests: gives a fuzz target each file that is named, whole
 * and cut short, and with seeded changes. */
#include <stdio.h>

#include "common/base/hash.h"
#include "tool/util/file.h"

enum { LARGEST_INPUT_BYTES = 1 << 24, VARIANTS = 40 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* In a block of its own, so that a read past its end is caught. */
static void run_variant(const struct buffer *input, uint64_t variant)
{
    size_t size = variant % 2 ? hash_word(variant) % (input->size + 1) : input->size;
    uint8_t *bytes = memory_allocate(size, 1);
    memcpy(bytes, buffer_string(input), size);
    if (variant > 0 && variant % 2 == 0 && size > 0)
        bytes[hash_word(variant) % size] = (uint8_t)hash_word(~variant);
    LLVMFuzzerTestOneInput(bytes, size);
    free(bytes);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct buffer input = { 0 };
        struct error error;
        puts(argv[i]);
        if (!file_read(argv[i], LARGEST_INPUT_BYTES, &input, &error)) {
            puts(error.message);
            return EXIT_FAILURE;
        }
        for (uint64_t variant = 0; variant < VARIANTS; variant++)
            run_variant(&input, variant);
        buffer_free(&input);
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
