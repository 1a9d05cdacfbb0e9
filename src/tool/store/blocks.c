#include "tool/store/blocks.h"

#include <zlib.h>

enum { COMPRESSION_LEVEL = 6 };

struct block_header {
    uint32_t stored_bytes;
    uint32_t plain_bytes;
    uint32_t checksum;        /* of the stored bytes */
    uint32_t header_checksum; /* of the fields above: tells a damaged size from a cut file */
};

static uint32_t checksum_of(const void *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

static uint32_t header_checksum_of(const struct block_header *header)
{
    return checksum_of(header, offsetof(struct block_header, header_checksum));
}

void blocks_add_header(struct buffer *output)
{
    const uint16_t version[] = { STORE_MAJOR_VERSION, STORE_MINOR_VERSION };
    buffer_add(output, STORE_MAGIC, STORE_MAGIC_BYTES);
    buffer_add(output, version, sizeof version);
}

void blocks_add(struct buffer *output, ZSTD_CCtx *compressor, const void *contents, size_t size)
{
    struct block_header header = { .plain_bytes = (uint32_t)LESSER(size, UINT32_MAX) };
    size_t room = ZSTD_compressBound(size);
    char *start = buffer_reserve(output, sizeof header + room);
    char *stored = start + sizeof header;
    /* With that much room, only a lack of memory makes it fail. */
    size_t stored_bytes =
        compressor ? ZSTD_compressCCtx(compressor, stored, room, contents, size, COMPRESSION_LEVEL)
                   : ZSTD_compress(stored, room, contents, size, COMPRESSION_LEVEL);
    if (ZSTD_isError(stored_bytes))
        memory_exhausted();
    header.stored_bytes = (uint32_t)stored_bytes;
    header.checksum = checksum_of(stored, stored_bytes);
    header.header_checksum = header_checksum_of(&header);
    memcpy(start, &header, sizeof header);
    buffer_resize(output, output->size + sizeof header + stored_bytes);
}

static enum block_result read_header(struct cursor *file, struct block_header *header)
{
    if (!cursor_read(file, header, sizeof *header))
        return BLOCK_CUT;
    return header->header_checksum == header_checksum_of(header) ? BLOCK_READ : BLOCK_CORRUPT;
}

bool blocks_are_within_limits(struct cursor file)
{
    uint64_t total = 0;
    for (struct block_header header; read_header(&file, &header) == BLOCK_READ;) {
        total += header.plain_bytes;
        if (header.plain_bytes > STORE_MOST_BLOCK_BYTES || total > STORE_MOST_BYTES)
            return false;
        cursor_bytes(&file, header.stored_bytes);
    }
    return true;
}

enum block_result blocks_next(struct cursor *file, ZSTD_DCtx *decompressor, struct buffer *contents)
{
    struct block_header header;
    enum block_result result = read_header(file, &header);
    if (result != BLOCK_READ)
        return result;
    const uint8_t *stored = cursor_bytes(file, header.stored_bytes);
    if (!stored)
        return BLOCK_CUT;
    if (header.checksum != checksum_of(stored, header.stored_bytes) ||
        ZSTD_getFrameContentSize(stored, header.stored_bytes) != header.plain_bytes)
        return BLOCK_CORRUPT;
    buffer_resize(contents, 0);
    char *room = buffer_reserve(contents, header.plain_bytes);
    if (ZSTD_decompressDCtx(decompressor, room, header.plain_bytes, stored, header.stored_bytes) !=
        header.plain_bytes)
        return BLOCK_CORRUPT;
    buffer_resize(contents, header.plain_bytes);
    return BLOCK_READ;
}
