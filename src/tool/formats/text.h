/* What the readers of line-based formats share. */
#ifndef TOOL_FORMATS_TEXT_H
#define TOOL_FORMATS_TEXT_H

#include "tool/formats/format.h"

/* Steps over a UTF-8 mark. Text with a UTF-16 mark is converted to UTF-8, in `storage`. */
void text_drop_byte_order_mark(const char **bytes, size_t *size, struct buffer *storage);

struct line_reader {
    const char *next;
    const char *end;
    char terminator; /* a newline, or a carriage return in a file that has no newline */
    struct buffer line;
    size_t number; /* of the last line given, from 1 */
    bool is_too_long;
    size_t skipped_count;
    size_t first_skipped;
};

struct line_reader lines_over(const char *bytes, size_t size);
/* Over the part of a file that decides its format. */
struct line_reader lines_over_start(const struct format_input *input);

/* The next line without the white space at its end, or NULL. A NUL in it reads \x00. The caller
 * may change it; it holds until the next call. */
char *lines_next(struct line_reader *lines);

/* Counts the last line as one that could not be understood. */
void lines_skip(struct line_reader *lines);

/* Sets an error that names the last line, and returns false. */
bool lines_fail(const struct line_reader *lines, struct error *error, const char *format, ...)
    PRINTF_LIKE(3);

/* After the last line: warns of the skipped ones, which were not `expected`, and fails if reading
 * stopped at one that was too long. */
bool lines_finish(const struct line_reader *lines, const char *expected, struct profile *profile,
                  struct error *error);
void lines_free(struct line_reader *lines);

static inline bool text_is_space(char character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static inline bool text_is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline char *text_skip_space(const char *text)
{
    while (text_is_space(*text))
        text++;
    return (char *)text;
}

/* Each steps over white space and then what it names, or else fails and leaves `text` alone. A
 * number has no sign and fits 64 bits; one in base 16 may start with 0x. */
bool text_take(char **text, const char *literal);
bool text_take_number(char **text, unsigned base, uint64_t *number);

bool text_ends_with(const char *text, const char *suffix);

#endif
