/* Rust's first scheme: a C++ nested name whose last part is a hash, with punctuation escaped. */
#include <ctype.h>
#include <string.h>

#include "tool/symbols/demangle_languages.h"

enum { HASH_DIGITS = 16 };

/* Appends what "$LT$" or "$u20$" at `text` stands for, and returns its length; or 0. */
static size_t add_escape(const char *text, const char *end, struct buffer *output)
{
    static const char *const escapes[] = { "@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                           ">$GT$", "($LP$", ")$RP$", ",$C$" };
    const char *close = memchr(text + 1, '$', end - text - 1);
    if (!close)
        return 0;
    size_t length = close + 1 - text;
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (strncmp(text, escapes[i] + 1, length) == 0) {
            buffer_add_byte(output, escapes[i][0]);
            return length;
        }
    }
    char *digits_end;
    unsigned long character = text[1] == 'u' ? strtoul(text + 2, &digits_end, 16) : 0;
    return character && digits_end == close && demangle_add_character(output, character) ? length
                                                                                         : 0;
}

static void add_part(const char *text, const char *end, struct buffer *output)
{
    if (end - text > 1 && text[0] == '_' && text[1] == '$')
        text++;
    while (text < end) {
        size_t length = *text == '$' ? add_escape(text, end, output) : 0;
        if (end - text > 1 && text[0] == '.' && text[1] == '.') {
            buffer_add_string(output, "::");
            length = 2;
        }
        if (!length)
            buffer_add_byte(output, *text);
        text += length ? length : 1;
    }
}

bool demangle_rust_legacy(const char *symbol, struct buffer *output)
{
    if (strncmp(symbol, "_ZN", 3) != 0)
        return false;
    const char *end = symbol + strlen(symbol);
    const char *separator = "";
    for (const char *at = symbol + 3; isdigit((unsigned char)*at);) {
        char *part;
        unsigned long length = strtoul(at, &part, 10);
        if (length >= (size_t)(end - part))
            return false;
        at = part + length;
        if (strcmp(at, "E") == 0)
            return *separator && length == HASH_DIGITS + 1 && *part == 'h' &&
                   strspn(part + 1, "0123456789abcdef") == HASH_DIGITS;
        buffer_add_string(output, separator);
        add_part(part, at, output);
        separator = "::";
    }
    return false;
}

bool demangle_add_character(struct buffer *output, uint64_t character)
{
    if (character == 0 || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
        return false;
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_add_byte(output, (more ? 0xff80 >> more : 0) | character >> 6 * more);
    while (more-- > 0)
        buffer_add_byte(output, 0x80 | (character >> 6 * more & 0x3f));
    return true;
}
