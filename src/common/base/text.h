/* Building short strings without stdio. Async-signal-safe. What does not fit is cut off. */
#ifndef COMMON_BASE_TEXT_H
#define COMMON_BASE_TEXT_H

#include "common/base/compiler.h"

struct text {
    char *bytes; /* always ends with a NUL */
    size_t capacity;
    size_t size;
    bool is_cut;
};

static inline struct text text_over(char *bytes, size_t capacity)
{
    bytes[0] = '\0';
    return (struct text){ .bytes = bytes, .capacity = capacity };
}

static inline void text_add(struct text *text, const char *more)
{
    for (; *more && text->size + 1 < text->capacity; more++)
        text->bytes[text->size++] = *more;
    text->bytes[text->size] = '\0';
    text->is_cut |= *more != '\0';
}

/* `base` is at most 16. */
static inline void text_add_number(struct text *text, uint64_t number, unsigned base)
{
    char digits[65];
    char *first = digits + sizeof digits - 1;
    *first = '\0';
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    text_add(text, first);
}

static inline void text_copy(char *bytes, size_t capacity, const char *from)
{
    struct text text = text_over(bytes, capacity);
    text_add(&text, from);
}

#endif
