#include "tool/formats/json.h"

#include <math.h>
#include <string.h>

#include "tool/formats/limits.h"
#include "tool/model/builder.h"
#include "tool/util/escape.h"
#include "tool/util/text.h"
#include "tool/util/units.h"

static const char *end_of_line(const char *next, const char *end)
{
    const char *newline = memchr(next, '\n', end - next);
    return newline ? newline : end;
}

static bool starts_comment(const char *next, const char *end)
{
    return *next == '#' || (*next == '/' && next + 1 < end && next[1] == '/');
}

static const char *skip_blanks(const char *next, const char *end)
{
    while (next < end && (text_is_space(*next) || starts_comment(next, end)))
        next = text_is_space(*next) ? next + 1 : end_of_line(next, end);
    return next;
}

/* Where the string that opens at `next` closes, or `end`. */
static const char *closing_quote(const char *next, const char *end)
{
    for (next++; next < end && *next != '"'; next++)
        next += *next == '\\' && next + 1 < end;
    return next;
}

static bool is_one_of(const char *text, size_t size, const char *const *keys)
{
    for (; *keys; keys++) {
        if (strlen(*keys) == size && memcmp(*keys, text, size) == 0)
            return true;
    }
    return false;
}

bool json_input_has_key(const struct format_input *input, const char *const *keys)
{
    const char *end = input->bytes + input->size;
    const char *next = skip_blanks(input->bytes, end);
    if (next == end || *next != '{')
        return false;
    for (size_t depth = 0; next < end; next++) {
        if (*next == '"') {
            const char *text = next + 1;
            next = closing_quote(next, end);
            if (next == end)
                break;
            const char *after = depth == 1 ? skip_blanks(next + 1, end) : end;
            if (after < end && *after == ':' && is_one_of(text, next - text, keys))
                return true;
        } else if (*next == '{' || *next == '[') {
            depth++;
        } else if ((*next == '}' || *next == ']') && --depth == 0) {
            break;
        }
    }
    return false;
}

/* 0xd800 or 0xdc00 for the escape of a high or low surrogate, or 0. */
static unsigned surrogate_at(const char *next, const char *end)
{
    if (end - next < 6 || next[0] != '\\' || next[1] != 'u' || (next[2] | 0x20) != 'd')
        return 0;
    char digit = (char)(next[3] | 0x20);
    if (digit >= 'c' && digit <= 'f')
        return 0xdc00;
    return digit == '8' || digit == '9' || digit == 'a' || digit == 'b' ? 0xd800 : 0;
}

/* Copies a string's inside, with what jansson would refuse turned into visible escapes. */
static void mend_string(const char *next, const char *end, struct buffer *output)
{
    while (next < end) {
        char bytes[5] = { 0 };
        memcpy(bytes, next, LESSER(end - next, 4));
        uint32_t character;
        size_t length = utf8_decode(bytes, &character);
        unsigned surrogate = surrogate_at(next, end);
        if (surrogate == 0xd800 && surrogate_at(next + 6, end) == 0xdc00)
            length = 12;
        else if (surrogate)
            buffer_add_byte(output, '\\');
        else if (*next == '\\')
            length = LESSER(end - next, 2);
        if (length)
            buffer_add(output, next, length);
        else
            buffer_format(output, "\\\\x%02x", (uint8_t)*next);
        next += GREATER(length, 1);
    }
}

/* Copies the input as strict JSON with the same lines, and checks the limits. */
static bool mend(const struct format_input *input, struct buffer *output, struct error *error)
{
    const char *end = input->bytes + input->size;
    const char *clean = input->bytes;
    size_t values = 0;
    ptrdiff_t depth = 0;
    for (const char *next = clean; next < end; next++) {
        if (*next == '"' || starts_comment(next, end)) {
            bool is_string = *next == '"';
            buffer_add(output, clean, next + is_string - clean);
            clean = is_string ? closing_quote(next, end) : end_of_line(next, end);
            if (is_string)
                mend_string(next + 1, clean, output);
            next = clean - (clean == end);
            continue;
        }
        bool opens = *next == '[' || *next == '{';
        values += opens || *next == ',';
        depth += opens - (*next == ']' || *next == '}');
        if (depth > LIMIT_NESTING || values > LIMIT_VALUES)
            return error_set(error, "at byte %s the JSON passes the limit of %s %s",
                             units_count(next - input->bytes).text,
                             units_count(values > LIMIT_VALUES ? LIMIT_VALUES : LIMIT_NESTING).text,
                             values > LIMIT_VALUES ? "values" : "levels of nesting");
    }
    buffer_add(output, clean, end - clean);
    return true;
}

json_t *json_input_parse(const struct format_input *input, struct error *error)
{
    struct buffer strict = { 0 };
    json_t *root = NULL;
    if (mend(input, &strict, error)) {
        json_error_t cause;
        root = json_loadb(buffer_string(&strict), strict.size, JSON_ALLOW_NUL, &cause);
        if (!root && json_error_code(&cause) == json_error_numeric_overflow)
            root = json_loadb(strict.bytes, strict.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL,
                              &cause);
        if (!root && json_error_code(&cause) == json_error_premature_end_of_input)
            error_set(error, "the JSON ends early, at byte %s (line %d); copy the file again",
                      units_count(input->size).text, cause.line);
        else if (!root)
            error_set(error, "the JSON is corrupt at line %d, column %d: %s", cause.line,
                      cause.column, cause.text);
    }
    buffer_free(&strict);
    return root;
}

int64_t json_whole_value(const json_t *value)
{
    if (json_is_integer(value))
        return json_integer_value(value);
    double real = json_real_value(value);
    return json_is_real(value) && fabs(real) < 0x1p53 && real == trunc(real) ? (int64_t)real : -1;
}

string_id json_member_string(struct profile *profile, const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return builder_bytes(profile, json_string_value(member), json_string_length(member));
}

uint32_t json_member_line(const json_t *object, const char *key)
{
    double line = json_number_value(json_object_get(object, key));
    return line > 0 && line < UINT32_MAX ? (uint32_t)line : 0;
}

bool json_member_is(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

void json_add_separator(struct buffer *output)
{
    char last = output->bytes[output->size - 1];
    if (last != '[' && last != '{')
        buffer_add_byte(output, ',');
}
