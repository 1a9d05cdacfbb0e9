#include "tool/formats/json.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "tool/formats/limits.h"
#include "tool/model/builder.h"
#include "tool/util/escape.h"
#include "tool/util/text.h"
#include "tool/util/units.h"

/* Steps over white space and comment lines. */
static const char *skip_blanks(const char *next, const char *end)
{
    for (bool is_comment = false; next < end; next++) {
        is_comment = *next == '#' || *next == '/' || (is_comment && *next != '\n');
        if (!is_comment && !text_is_space(*next))
            break;
    }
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

/* The parser refuses a whole file for one name that is not Unicode, such as the half of a surrogate
 * pair that V8 and others write. Gives the text with those escaped, or leaves `escaped` empty. */
static void escape_names(const char *next, const char *end, struct buffer *escaped)
{
    const char *clean = next;
    for (size_t length; next < end; next += length) {
        length = *next == '\\' ? 2 : 1;
        unsigned surrogate = surrogate_at(next, end);
        if ((uint8_t)*next >= 0x80) {
            char bytes[5] = "";
            memcpy(bytes, next, LESSER(end - next, 4));
            length = utf8_decode(bytes, &(uint32_t){ 0 });
        } else if (surrogate) {
            length = surrogate == 0xd800 && surrogate_at(next + 6, end) == 0xdc00 ? 12 : 0;
        }
        if (length)
            continue;
        buffer_add(escaped, clean, next - clean);
        buffer_format(escaped, surrogate ? "\\\\" : "\\\\x%02x", (uint8_t)*next);
        length = 1;
        clean = next + 1;
    }
    if (escaped->size)
        buffer_add(escaped, clean, end - clean);
}

static size_t count_bytes(const char *next, const char *end, char wanted)
{
    size_t count = 0;
    for (; next < end; next++)
        count += *next == wanted;
    return count;
}

static json_t *parse(const char *text, size_t size, json_error_t *cause)
{
    size_t flags = JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK;
    json_t *root = json_loadb(text, size, flags, cause);
    if (!root && json_error_code(cause) == json_error_numeric_overflow)
        root = json_loadb(text, size, flags | JSON_DECODE_INT_AS_REAL, cause);
    return root;
}

static void explain(const json_error_t *cause, size_t line, size_t size, struct error *error)
{
    if (json_error_code(cause) == json_error_premature_end_of_input)
        error_set(error, "the JSON ends early, at byte %s (line %zu); copy the file again",
                  units_count((int64_t)size).text, line);
    else if (json_error_code(cause) == json_error_stack_overflow)
        error_set(error, "at line %zu the JSON passes the limit of %s levels of nesting", line,
                  units_count(LIMIT_NESTING).text);
    else
        error_set(error, "the JSON is corrupt at line %zu, column %d: %s", line, cause->column,
                  cause->text);
}

json_t *json_input_parse(const struct format_input *input, struct error *error)
{
    const char *end = input->bytes + input->size;
    const char *text = skip_blanks(input->bytes, end);
    if (count_bytes(text, end, ',') > LIMIT_VALUES) {
        error_set(error, "the JSON passes the limit of %s values", units_count(LIMIT_VALUES).text);
        return NULL;
    }
    size_t lines_before = count_bytes(input->bytes, text, '\n');
    struct buffer escaped = { 0 };
    escape_names(text, end, &escaped);
    if (escaped.size) {
        text = escaped.bytes;
        end = text + escaped.size;
    }
    json_error_t cause;
    json_t *root = parse(text, end - text, &cause);
    if (!root) {
        explain(&cause, lines_before + cause.line, input->size, error);
    } else if (end - text < INT_MAX && skip_blanks(text + cause.position, end) != end) {
        error_set(error, "more follows the JSON's end, at line %zu; give chiri one profile a file",
                  lines_before + 1 + count_bytes(text, text + cause.position, '\n'));
        json_decref(root);
        root = NULL;
    }
    buffer_free(&escaped);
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
