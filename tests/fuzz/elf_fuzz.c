/* An ELF image, read both as a JIT's object and as a binary whose code is captured and listed. */
#include "tool/disasm/capture.h"
#include "tool/disasm/listing.h"
#include "tool/model/builder.h"
#include "tool/symbols/elf_object.h"

enum { MOST_ADDRESSES = 16 };

struct addresses {
    uint64_t items[MOST_ADDRESSES];
    size_t count;
};

static void note_function(void *context, const struct object_function *function)
{
    struct addresses *addresses = context;
    if (addresses->count < MOST_ADDRESSES)
        addresses->items[addresses->count++] = function->address + function->size / 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct addresses addresses = { { 0x300, 0x1010 }, 2 };
    if (!elf_object_read(bytes, size, note_function, &addresses))
        return 0;
    struct profile *profile = builder_create();
    builder_metric(profile, "samples", "count", 0);
    struct symbolizer *symbolizer = symbolizer_create(profile);
    struct binary *binary = symbolizer_binary(
        symbolizer, &(struct binary_identity){ "image", .image = bytes, .image_size = size });
    stack_id stack = 0;
    for (size_t i = 0; i < addresses.count; i++) {
        struct frame_list frames = symbolizer_resolve(binary, addresses.items[i]);
        for (size_t j = 0; j < frames.count; j++)
            stack = builder_stack(profile, stack, frames.items[j]);
        builder_add_to_sample(profile, builder_sample(profile, (struct sample){ stack }), 0, 1);
    }
    capture_code(profile, symbolizer, CAPTURE_ALL);
    symbolizer_free(symbolizer);
    struct sources *sources = sources_create(profile);
    listing_free(listing_create(profile, sources, profile_leaf(profile, stack)->function, 0, true));
    sources_free(sources);
    profile_free(profile);
    return 0;
}
