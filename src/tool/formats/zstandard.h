/* Files that zstd has compressed, as heaptrack's are. */
#ifndef TOOL_FORMATS_ZSTANDARD_H
#define TOOL_FORMATS_ZSTANDARD_H

#include "tool/util/buffer.h"
#include "tool/util/error.h"

bool zstandard_detect(const void *bytes, size_t size);

/* As gzip_expand(). */
bool zstandard_expand(const void *bytes, size_t size, size_t enough_bytes, struct buffer *output,
                      struct error *error);

#endif
