/* The gzip wrapping, in memory. */
#ifndef TOOL_FORMATS_GZIP_H
#define TOOL_FORMATS_GZIP_H

#include "tool/util/buffer.h"
#include "tool/util/error.h"

bool gzip_detect(const void *bytes, size_t size);

/* Decompresses every member into the empty `output`, but stops, with success, once that holds more
 * than `enough_bytes`. */
bool gzip_expand(const void *bytes, size_t size, size_t enough_bytes, struct buffer *output,
                 struct error *error);

void gzip_compress(const void *bytes, size_t size, struct buffer *output);

#endif
