#include "tool/formats/gzip.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "tool/formats/limits.h"
#include "tool/util/units.h"

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8, STEP_BYTES = 256 * 1024 };

bool gzip_detect(const void *bytes, size_t size)
{
    return size >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

static void *allocate(void *context, unsigned count, unsigned item_size)
{
    (void)context;
    return memory_allocate(count, item_size);
}

/* zlib counts in 32 bits, so both sides are fed in steps. */
static int step(z_stream *stream, int (*convert)(z_stream *, int), int last_flush,
                const uint8_t *end, struct buffer *output)
{
    size_t left = end - stream->next_in;
    stream->avail_in = LESSER(left, STEP_BYTES);
    stream->next_out = (uint8_t *)buffer_reserve(output, STEP_BYTES);
    stream->avail_out = STEP_BYTES;
    int status = convert(stream, left <= STEP_BYTES ? last_flush : Z_NO_FLUSH);
    buffer_resize(output, output->size + STEP_BYTES - stream->avail_out);
    return status;
}

bool gzip_expand(const void *bytes, size_t size, size_t enough_bytes, struct buffer *output,
                 struct error *error)
{
    const uint8_t *end = (const uint8_t *)bytes + size;
    z_stream stream = { .next_in = bytes, .zalloc = allocate };
    int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
    bool is_bomb = false;
    while (status == Z_OK && output->size <= enough_bytes && !is_bomb) {
        status = step(&stream, inflate, Z_NO_FLUSH, end, output);
        if (status == Z_STREAM_END && gzip_detect(stream.next_in, end - stream.next_in))
            status = inflateReset(&stream);
        is_bomb = output->size > LIMIT_RATIO_FROM_BYTES &&
                  output->size / LIMIT_RATIO > (size_t)(stream.next_in - (const uint8_t *)bytes);
    }
    struct number_text place = units_count(stream.next_in - (const uint8_t *)bytes);
    bool is_sound = (status == Z_OK || status == Z_STREAM_END) && !is_bomb;
    if (is_bomb)
        error_set(error,
                  "by byte %s it has decompressed to more than the limit of %d times its "
                  "size; if it is a profile, gunzip it first",
                  place.text, LIMIT_RATIO);
    else if (status == Z_BUF_ERROR)
        error_set(error, "the gzip data ends early, at byte %s; copy the file again", place.text);
    else if (!is_sound)
        error_set(error, "the gzip data is corrupt near byte %s (%s); copy the file again",
                  place.text, stream.msg ? stream.msg : zError(status));
    inflateEnd(&stream);
    return is_sound;
}

void gzip_compress(const void *bytes, size_t size, struct buffer *output)
{
    z_stream stream = { .next_in = bytes, .zalloc = allocate };
    int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    while (status == Z_OK)
        status = step(&stream, deflate, Z_FINISH, (const uint8_t *)bytes + size, output);
    deflateEnd(&stream);
}
