/* Growing bytes, always followed by a NUL once anything was added. All zeroes is empty. */
#ifndef TOOL_UTIL_BUFFER_H
#define TOOL_UTIL_BUFFER_H

#include <stdarg.h>

#include "tool/util/memory.h"

struct buffer {
    char *bytes;
    size_t size;
    size_t capacity;
};

/* Makes room for `more` bytes and returns where they go; buffer_resize() then takes them in. */
char *buffer_reserve(struct buffer *buffer, size_t more) NEVER_NULL;
/* `size` is at most the present size plus what was reserved. */
void buffer_resize(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_byte(struct buffer *buffer, uint8_t byte);
void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments);
/* What cursor_uleb() and cursor_sleb() read. */
void buffer_add_uleb(struct buffer *buffer, uint64_t value);
void buffer_add_sleb(struct buffer *buffer, int64_t value);

const char *buffer_string(const struct buffer *buffer) NEVER_NULL;
void buffer_free(struct buffer *buffer);

#endif
