#include "tool/util/json_writer.h"

#include <inttypes.h>
#include <math.h>

#include "tool/util/escape.h"

static void start_value(struct buffer *json, const char *key, bool starts_line)
{
    if (json->size == 0)
        return;
    char last = json->bytes[json->size - 1];
    if (last != '{' && last != '[')
        buffer_add_string(json, key ? ", " : ",");
    if (starts_line)
        buffer_add_string(json, "\n  ");
    if (key) {
        escape_json(json, key);
        buffer_add_string(json, ": ");
    }
}

void json_open_object(struct buffer *json, const char *key)
{
    start_value(json, key, !key);
    buffer_add_byte(json, '{');
}

void json_close_object(struct buffer *json)
{
    buffer_add_byte(json, '}');
}

void json_open_array(struct buffer *json, const char *key)
{
    start_value(json, key, false);
    buffer_add_byte(json, '[');
}

void json_close_array(struct buffer *json)
{
    buffer_add_byte(json, ']');
}

void json_add_text(struct buffer *json, const char *key, const char *text)
{
    start_value(json, key, false);
    escape_json(json, text);
}

void json_add_integer(struct buffer *json, const char *key, int64_t number)
{
    start_value(json, key, false);
    buffer_format(json, "%" PRId64, number);
}

void json_add_real(struct buffer *json, const char *key, double number)
{
    start_value(json, key, false);
    buffer_format(json, isfinite(number) ? "%.6g" : "null", number);
}

void json_add_bool(struct buffer *json, const char *key, bool value)
{
    start_value(json, key, false);
    buffer_add_string(json, value ? "true" : "false");
}

void json_add_null(struct buffer *json, const char *key)
{
    start_value(json, key, false);
    buffer_add_string(json, "null");
}

void json_add_decimal(struct buffer *json, const char *key, int64_t millionths)
{
    enum { MILLION = 1000000 };
    uint64_t size = millionths < 0 ? -(uint64_t)millionths : (uint64_t)millionths;
    start_value(json, key, false);
    buffer_format(json, "%s%" PRIu64, millionths < 0 ? "-" : "", size / MILLION);
    if (size % MILLION)
        buffer_format(json, ".%06" PRIu64, size % MILLION);
}

void json_print(struct buffer *json, FILE *stream)
{
    buffer_add_byte(json, '\n');
    fwrite(json->bytes, 1, json->size, stream);
    buffer_free(json);
}
