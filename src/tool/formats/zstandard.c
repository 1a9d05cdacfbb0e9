#include "tool/formats/zstandard.h"

#include <string.h>
#include <zstd.h>

#include "tool/formats/limits.h"

enum { STEP_BYTES = 256 * 1024 };

bool zstandard_detect(const void *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "\x28\xb5\x2f\xfd", 4) == 0;
}

bool zstandard_expand(const void *bytes, size_t size, size_t enough_bytes, struct buffer *output,
                      struct error *error)
{
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    if (!stream)
        memory_exhausted();
    ZSTD_inBuffer input = { bytes, size, 0 };
    bool is_sound = true;
    for (bool is_done = false; is_sound && !is_done && output->size <= enough_bytes;) {
        ZSTD_outBuffer step = { buffer_reserve(output, STEP_BYTES), STEP_BYTES, 0 };
        size_t wanted = ZSTD_decompressStream(stream, &step, &input);
        buffer_resize(output, output->size + step.pos);
        is_done = input.pos == size && wanted == 0;
        if (ZSTD_isError(wanted))
            is_sound = error_set(error, "the zstd data is corrupt (%s); copy the file again",
                                 ZSTD_getErrorName(wanted));
        else if (!is_done && input.pos == size && step.pos < STEP_BYTES)
            is_sound = error_set(error, "the zstd data ends early; copy the file again");
        else if (output->size > LIMIT_RATIO_FROM_BYTES && output->size / LIMIT_RATIO > input.pos)
            is_sound = error_set(error,
                                 "it decompresses to more than the limit of %d times its size; if "
                                 "it is a profile, unpack it first",
                                 LIMIT_RATIO);
    }
    ZSTD_freeDCtx(stream);
    return is_sound;
}
