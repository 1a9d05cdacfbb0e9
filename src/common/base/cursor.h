/* The one checked reader of binary data. Async-signal-safe; numbers are little-endian.
 *
 * A read past the end sets `failed`, leaves `next` where the trouble began and gives zero, as does
 * every read after it. A parser can therefore read a whole record and check once. */
#ifndef COMMON_BASE_CURSOR_H
#define COMMON_BASE_CURSOR_H

#include <string.h>

#include "common/base/compiler.h"

struct cursor {
    const uint8_t *start;
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes ? bytes : (const uint8_t *)"";
    return (struct cursor){ .start = start, .next = start, .end = start + size };
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
    return (size_t)(cursor->next - cursor->start);
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : (size_t)(cursor->end - cursor->next);
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (UNLIKELY(cursor->failed || size > cursor_left(cursor))) {
        cursor->failed = true;
        return NULL;
    }
    cursor->next += size;
    return cursor->next - size;
}

/* Copies the next `size` bytes to `into`, or zeroes it. */
static inline bool cursor_read(struct cursor *cursor, void *into, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(into, bytes, size);
    else
        memset(into, 0, size);
    return bytes != NULL;
}

/* Steps over `size` bytes and returns a cursor over them alone. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    struct cursor slice = cursor_over(bytes, bytes ? size : 0);
    slice.failed = !bytes;
    return slice;
}

static inline bool cursor_seek(struct cursor *cursor, uint64_t offset)
{
    if (offset > (uint64_t)(cursor->end - cursor->start))
        cursor->failed = true;
    if (!cursor->failed)
        cursor->next = cursor->start + offset;
    return !cursor->failed;
}

/* `size` is at most 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    cursor_read(cursor, &value, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

/* Also a protobuf varint. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/* Steps over a string and its NUL. Gives "" when there is no NUL. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *string = cursor->next;
    const uint8_t *nul = string ? memchr(string, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor->failed = true;
        return "";
    }
    cursor->next = nul + 1;
    return (const char *)string;
}

#endif
