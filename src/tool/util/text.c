#include "tool/util/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <string.h>

void text_decode(const char **bytes, size_t *size, struct buffer *storage)
{
    if (*size >= 3 && memcmp(*bytes, "\xef\xbb\xbf", 3) == 0) {
        *bytes += 3;
        *size -= 3;
    } else if (*size >= 2 && (!memcmp(*bytes, "\xff\xfe", 2) || !memcmp(*bytes, "\xfe\xff", 2))) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        char *from = (char *)*bytes;
        char *to = buffer_reserve(storage, *size * 2);
        /* EINVAL: the bytes are only the start of a file, and end inside a character. */
        if (iconv(converter, &from, &(size_t){ *size }, &to, &(size_t){ *size * 2 }) != SIZE_MAX ||
            errno == EINVAL) {
            buffer_resize(storage, to - storage->bytes);
            *bytes = storage->bytes;
            *size = storage->size;
        }
        iconv_close(converter);
    }
}

struct line_reader lines_over(const char *bytes, size_t size)
{
    char terminator = memchr(bytes, '\n', size) ? '\n' : '\r';
    return (struct line_reader){ .next = bytes, .end = bytes + size, .terminator = terminator };
}

char *lines_next(struct line_reader *lines)
{
    if (lines->next == lines->end || lines->is_too_long)
        return NULL;
    const char *start = lines->next;
    const char *stop = memchr(start, lines->terminator, lines->end - start);
    lines->next = stop ? stop + 1 : lines->end;
    lines->number++;
    stop = lines->next;
    lines->is_too_long = stop - start > LIMIT_LINE_BYTES;
    if (lines->is_too_long)
        return NULL;
    while (stop > start && text_is_space(stop[-1]))
        stop--;
    buffer_reserve(&lines->line, 1);
    buffer_resize(&lines->line, 0);
    for (const char *nul; (nul = memchr(start, '\0', stop - start)); start = nul + 1) {
        buffer_add(&lines->line, start, nul - start);
        buffer_add_string(&lines->line, "\\x00");
    }
    buffer_add(&lines->line, start, stop - start);
    return lines->line.bytes;
}

char *lines_peek(struct line_reader *lines)
{
    struct line_reader ahead = *lines;
    char *line = lines_next(&ahead);
    lines->line = ahead.line;
    return line;
}

void lines_skip(struct line_reader *lines)
{
    if (lines->skipped_count++ == 0)
        lines->first_skipped = lines->number;
}

bool lines_fail(const struct line_reader *lines, struct error *error, const char *format, ...)
{
    struct buffer cause = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&cause, format, arguments);
    va_end(arguments);
    error_set(error, "line %zu: %s", lines->number, buffer_string(&cause));
    buffer_free(&cause);
    return false;
}

void lines_free(struct line_reader *lines)
{
    buffer_free(&lines->line);
}

bool text_take(char **text, const char *literal)
{
    char *next = text_skip_space(*text);
    for (; *literal; literal++, next++) {
        if (*next != *literal)
            return false;
    }
    *text = next;
    return true;
}

static unsigned digit_value(char character)
{
    if (text_is_digit(character))
        return character - '0';
    char lower = (char)(character | 0x20);
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

bool text_take_number(char **text, unsigned base, uint64_t *number)
{
    char *next = text_skip_space(*text);
    if (base == 16 && next[0] == '0' && next[1] == 'x')
        next += 2;
    if (digit_value(*next) >= base)
        return false;
    uint64_t value = 0;
    for (unsigned digit; (digit = digit_value(*next)) < base; next++) {
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    *text = next;
    return true;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_matches_any(const char *patterns, const char *text)
{
    char pattern[64];
    for (size_t size; *text && *patterns; patterns += size + (patterns[size] == ' ')) {
        size = strcspn(patterns, " ");
        if (*patterns != *text && !strchr("*?[", *patterns))
            continue;
        *(char *)mempcpy(pattern, patterns, LESSER(size, sizeof pattern - 1)) = '\0';
        if (fnmatch(pattern, text, 0) == 0)
            return true;
    }
    return false;
}
