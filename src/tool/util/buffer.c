#include "tool/util/buffer.h"

#include <stdio.h>
#include <string.h>

#include "tool/util/vector.h"

enum { TYPICAL_FORMATTED_BYTES = 128 };

char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (!buffer->bytes || more >= buffer->capacity - buffer->size) {
        buffer->bytes = vector_grow(buffer->bytes, &buffer->capacity, buffer->size + more + 1, 1);
        buffer->bytes[buffer->size] = '\0';
    }
    return buffer->bytes + buffer->size;
}

void buffer_resize(struct buffer *buffer, size_t size)
{
    buffer->size = size;
    if (buffer->bytes)
        buffer->bytes[size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer_resize(buffer, buffer->size + size);
}

void buffer_add_byte(struct buffer *buffer, uint8_t byte)
{
    buffer_add(buffer, &byte, 1);
}

void buffer_add_string(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *room = buffer_reserve(buffer, TYPICAL_FORMATTED_BYTES);
    int length = vsnprintf(room, TYPICAL_FORMATTED_BYTES, format, arguments);
    if (length >= TYPICAL_FORMATTED_BYTES)
        vsnprintf(buffer_reserve(buffer, length), (size_t)length + 1, format, again);
    va_end(again);
    buffer_resize(buffer, buffer->size + GREATER(length, 0));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(buffer, format, arguments);
    va_end(arguments);
}

void buffer_add_uleb(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_add_byte(buffer, (uint8_t)(value | 0x80));
    buffer_add_byte(buffer, (uint8_t)value);
}

void buffer_add_sleb(struct buffer *buffer, int64_t value)
{
    for (; value >= 0x40 || value < -0x40; value >>= 7)
        buffer_add_byte(buffer, (uint8_t)(value | 0x80));
    buffer_add_byte(buffer, value & 0x7f);
}

const char *buffer_string(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){ 0 };
}
