/* Reads text by lines, words and numbers. */
#ifndef TOOL_UTIL_TEXT_H
#define TOOL_UTIL_TEXT_H

#include "tool/util/buffer.h"
#include "tool/util/error.h"

enum { LIMIT_LINE_BYTES = 16 << 20 };

/* Where a file's bytes become text. A byte-order mark is dropped, and UTF-16 after one, as
 * PowerShell writes it, becomes UTF-8 in `storage`. All else stays as it is: see escape.h. */
void text_decode(const char **bytes, size_t *size, struct buffer *storage);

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

/* The next line without the white space at its end, or NULL. A NUL in it reads \x00. The caller
 * may change it; it holds until the next call. */
char *lines_next(struct line_reader *lines);

/* The same, but the line is not used up. */
char *lines_peek(struct line_reader *lines);

/* Counts the last line as one that could not be understood. */
void lines_skip(struct line_reader *lines);

/* Sets an error that names the last line, and returns false. */
bool lines_fail(const struct line_reader *lines, struct error *error, const char *format, ...)
    PRINTF_LIKE(3);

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

/* `patterns` are the shell's, with spaces between, each under 64 bytes. None matches "". */
bool text_matches_any(const char *patterns, const char *text);

#endif
