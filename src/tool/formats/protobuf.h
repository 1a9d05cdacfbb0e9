/* Writes the fields of a protocol buffer. */
#ifndef TOOL_FORMATS_PROTOBUF_H
#define TOOL_FORMATS_PROTOBUF_H

#include "tool/util/buffer.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

/* 0 is every field's default, and is left out. */
static inline void protobuf_add_number(struct buffer *output, unsigned field, uint64_t value)
{
    if (!value)
        return;
    buffer_add_uleb(output, field << 3 | WIRE_VARINT);
    buffer_add_uleb(output, value);
}

static inline void protobuf_add_bytes(struct buffer *output, unsigned field, const void *bytes,
                                      size_t size)
{
    buffer_add_uleb(output, field << 3 | WIRE_BYTES);
    buffer_add_uleb(output, size);
    buffer_add(output, bytes, size);
}

/* Empties `part`, for its next use. */
static inline void protobuf_add_part(struct buffer *output, unsigned field, struct buffer *part)
{
    protobuf_add_bytes(output, field, buffer_string(part), part->size);
    buffer_free(part);
}

#endif
