#include "tool/formats/text.h"

#include <iconv.h>
#include <string.h>

#include "tool/formats/limits.h"
#include "tool/model/builder.h"
#include "tool/util/units.h"

/* PowerShell writes redirected output so. */
static void convert_utf16(const char **bytes, size_t *size, struct buffer *storage)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return;
    char *from = (char *)*bytes;
    size_t from_left = *size;
    size_t room = *size * 2;
    char *to = buffer_reserve(storage, room);
    iconv(converter, &from, &from_left, &to, &room);
    iconv_close(converter);
    /* The first part of a file may end inside a character. */
    if (from_left >= 4)
        return;
    buffer_resize(storage, to - storage->bytes);
    *bytes = storage->bytes;
    *size = storage->size;
}

void text_drop_byte_order_mark(const char **bytes, size_t *size, struct buffer *storage)
{
    if (*size < 3)
        return;
    if (memcmp(*bytes, "\xef\xbb\xbf", 3) == 0) {
        *bytes += 3;
        *size -= 3;
    } else if (memcmp(*bytes, "\xff\xfe", 2) == 0 || memcmp(*bytes, "\xfe\xff", 2) == 0) {
        convert_utf16(bytes, size, storage);
    }
}

struct line_reader lines_over(const char *bytes, size_t size)
{
    char terminator = memchr(bytes, '\n', size) ? '\n' : '\r';
    return (struct line_reader){ .next = bytes, .end = bytes + size, .terminator = terminator };
}

struct line_reader lines_over_start(const struct format_input *input)
{
    return lines_over(input->bytes, LESSER(input->size, LIMIT_DETECTION_BYTES));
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

bool lines_finish(const struct line_reader *lines, const char *expected, struct profile *profile,
                  struct error *error)
{
    if (lines->is_too_long)
        return lines_fail(lines, error, "it is longer than the limit of %d MiB",
                          LIMIT_LINE_BYTES >> 20);
    if (lines->skipped_count == 1)
        builder_note(profile, NOTE_WARNING, "skipped 1 line that is not %s: line %zu", expected,
                     lines->first_skipped);
    else if (lines->skipped_count > 1)
        builder_note(profile, NOTE_WARNING,
                     "skipped %s lines that are not %s; the first is line %zu",
                     units_count(lines->skipped_count).text, expected, lines->first_skipped);
    return true;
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
