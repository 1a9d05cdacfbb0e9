/* The container of a .chiri file: a header, then checksummed blocks that are compressed one by one.
 */
#ifndef TOOL_STORE_BLOCKS_H
#define TOOL_STORE_BLOCKS_H

#include <zstd.h>

#include "common/base/cursor.h"
#include "tool/util/buffer.h"

#define STORE_MAGIC \
    "\x89"          \
    "CHIRI\r\n"

enum { STORE_MAGIC_BYTES = 8, STORE_MAJOR_VERSION = 1, STORE_MINOR_VERSION = 1 };

/* Limits, before compression. */
#define STORE_MOST_BLOCK_BYTES (UINT64_C(1) << 30)
#define STORE_MOST_BYTES (UINT64_C(4) << 30)
#define STORE_MOST_ROWS (UINT64_C(1) << 27)

/* A block holds runs. These are the tags of those that are not tables of model/schema.h. */
enum run_tag { RUN_SETTINGS = 64, RUN_CODE, RUN_SOURCES, RUN_SAMPLES_END, RUN_END };

enum block_result { BLOCK_READ, BLOCK_CUT, BLOCK_CORRUPT };

void blocks_add_header(struct buffer *output);
void blocks_add(struct buffer *output, ZSTD_CCtx *compressor, const void *contents, size_t size);

/* Whether the sound blocks from `file` on keep to the limits. It decompresses nothing. */
bool blocks_are_within_limits(struct cursor file);
/* Replaces `contents` with those of the next block. */
enum block_result blocks_next(struct cursor *file, ZSTD_DCtx *decompressor,
                              struct buffer *contents);

#endif
