#include "common/python/strings.h"

enum { KIND_SHIFT = 2, KIND_MASK = 7, IS_COMPACT = 1 << 5, IS_ASCII = 1 << 6, MAX_UTF8_BYTES = 4 };

static size_t encode(uint32_t point, char *into)
{
    enum { ESCAPED_BYTES = 0xdc80 };
    if (point < 0x80 || point - ESCAPED_BYTES < 0x80) {
        *into = (char)point;
        return 1;
    }
    size_t size = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        into[i] = (char)(0x80 | (point & 0x3f));
    *into = (char)(0xf00 >> size | point);
    return size;
}

ptrdiff_t python_string_read(const struct python_target *target, struct stack_window *memory,
                             uintptr_t string, char *into, size_t capacity)
{
    size_t length = python_read_word(memory, string + PYTHON_OBJECT_LENGTH);
    unsigned state = (unsigned)python_read_int(memory, string + PYTHON_STRING_STATE);
    size_t width = state >> KIND_SHIFT & KIND_MASK;
    if (width != 1 && width != 2 && width != 4)
        return -1;
    uintptr_t data = string + target->layout.unicode_size;
    if (!(state & IS_COMPACT))
        data = python_read_word(memory, data);
    else if (state & IS_ASCII)
        data = string + target->layout.ascii_size;
    if (state & IS_ASCII) {
        length = LESSER(length, capacity);
        return window_read(memory, data, into, length) ? (ptrdiff_t)length : -1;
    }
    size_t size = 0;
    for (size_t i = 0; i < length && size + MAX_UTF8_BYTES <= capacity; i++) {
        uint32_t point = 0;
        if (!window_read(memory, data + i * width, &point, width))
            return -1;
        size += encode(point, into + size);
    }
    return (ptrdiff_t)size;
}
