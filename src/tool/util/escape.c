#include "tool/util/escape.h"

#include <iconv.h>
#include <string.h>

size_t utf8_decode(const char *text, uint32_t *character)
{
    enum { LONGEST_BYTES = 4, LAST_CHARACTER = 0x10ffff };
    static iconv_t converter;
    *character = (uint8_t)*text;
    if (*character < 0x80)
        return 1;
    converter = converter ? converter : iconv_open("WCHAR_T", "UTF-8");
    char *from = (char *)text;
    char *to = (char *)character;
    iconv(converter, &from, &(size_t){ strnlen(text, LONGEST_BYTES) }, &to,
          &(size_t){ sizeof *character });
    return *character <= LAST_CHARACTER ? (size_t)(from - text) : 0;
}

static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0xfffe ||
           character == 0xffff;
}

static const char *entity_for(uint32_t character)
{
    switch (character) {
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '&':
        return "&amp;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        return NULL;
    }
}

static void escape_text(struct buffer *output, const char *text, bool is_markup)
{
    const char *clean = text;
    while (*text) {
        uint32_t character;
        size_t length = utf8_decode(text, &character);
        const char *entity = is_markup && length ? entity_for(character) : NULL;
        if (length && !entity && !is_control(character)) {
            text += length;
            continue;
        }
        buffer_add(output, clean, text - clean);
        if (entity)
            buffer_add_string(output, entity);
        else
            buffer_format(output, "\\x%02x", (uint8_t)*text);
        clean = ++text;
    }
    buffer_add(output, clean, text - clean);
}

void escape_plain(struct buffer *output, const char *text)
{
    escape_text(output, text, false);
}

void escape_markup(struct buffer *output, const char *text)
{
    escape_text(output, text, true);
}

void escape_json(struct buffer *output, const char *text)
{
    buffer_add_byte(output, '"');
    while (*text) {
        uint32_t character;
        size_t length = utf8_decode(text, &character);
        if (length == 0)
            buffer_format(output, "\\\\x%02x", (uint8_t)*text);
        else if (character == '"' || character == '\\')
            buffer_format(output, "\\%c", *text);
        else if (is_control(character) || (character == '<' && (text[1] == '/' || text[1] == '!')))
            buffer_format(output, "\\u%04x", character);
        else
            buffer_add(output, text, length);
        text += GREATER(length, 1);
    }
    buffer_add_byte(output, '"');
}

void escape_shell(struct buffer *output, const char *text)
{
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-./:,@";
    struct buffer plain = { 0 };
    escape_plain(&plain, text);
    bool is_quoted = !*text || text[strspn(text, harmless)];
    buffer_add_string(output, is_quoted ? "'" : "");
    for (size_t i = 0; i < plain.size; i++) {
        if (plain.bytes[i] == '\'')
            buffer_add_string(output, "'\\''");
        else
            buffer_add_byte(output, plain.bytes[i]);
    }
    buffer_add_string(output, is_quoted ? "'" : "");
    buffer_free(&plain);
}
