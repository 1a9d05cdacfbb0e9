#include "tool/formats/marshal.h"

#include <stdio.h>

#include "common/base/cursor.h"
#include "tool/formats/limits.h"
#include "tool/util/units.h"

struct marshal_reader {
    struct cursor cursor;
    json_t *symbols;
    json_t *objects; /* by the numbers that links use */
    size_t depth;
    size_t values;
    const char *cause; /* of a failure other than an early end */
};

static json_t *read_value(struct marshal_reader *reader);

static json_t *fail(struct marshal_reader *reader, const char *cause)
{
    if (!reader->cursor.failed)
        reader->cause = cause;
    reader->cursor.failed = true;
    return json_null();
}

static int64_t read_integer(struct cursor *cursor)
{
    int first = cursor_u8(cursor);
    first -= first > INT8_MAX ? 256 : 0;
    if (abs(first) > 4)
        return first > 0 ? first - 5 : first + 5;
    int64_t value = (int64_t)cursor_unsigned(cursor, abs(first));
    return first >= 0 ? value : value - (INT64_C(1) << (8 * -first));
}

static json_t *read_bytes(struct marshal_reader *reader)
{
    struct cursor text = cursor_slice(&reader->cursor, read_integer(&reader->cursor));
    return json_stringn_nocheck((const char *)text.start, cursor_left(&text));
}

static json_t *read_big_integer(struct cursor *cursor)
{
    bool is_negative = cursor_u8(cursor) == '-';
    struct cursor digits = cursor_slice(cursor, read_integer(cursor) * 2);
    uint64_t value = cursor_unsigned(&digits, LESSER(cursor_left(&digits), 8));
    if (cursor_left(&digits) || value > INT64_MAX)
        return json_null();
    return json_integer(is_negative ? -(int64_t)value : (int64_t)value);
}

static json_t *read_float(struct marshal_reader *reader)
{
    json_t *text = read_bytes(reader);
    json_t *number = json_real(strtod(json_string_value(text), NULL));
    json_decref(text);
    return number ? number : json_null();
}

static json_t *read_array(struct marshal_reader *reader)
{
    json_t *array = json_array();
    for (int64_t left = read_integer(&reader->cursor); left > 0 && !reader->cursor.failed; left--)
        json_array_append_new(array, read_value(reader));
    return array;
}

static json_t *read_pairs(struct marshal_reader *reader)
{
    json_t *hash = json_object();
    for (int64_t left = read_integer(&reader->cursor); left > 0 && !reader->cursor.failed; left--) {
        json_t *key = read_value(reader);
        char name[64];
        if (json_is_string(key))
            snprintf(name, sizeof name, "%.63s", json_string_value(key));
        else
            snprintf(name, sizeof name, "%" JSON_INTEGER_FORMAT, json_integer_value(key));
        json_object_set_new_nocheck(hash, name, read_value(reader));
        json_decref(key);
    }
    return hash;
}

static json_t *read_link(struct marshal_reader *reader, const json_t *table)
{
    json_t *linked = json_array_get(table, read_integer(&reader->cursor));
    return linked ? json_incref(linked) : fail(reader, "a link leads nowhere");
}

/* What has a number that links can use. */
static json_t *read_object(struct marshal_reader *reader, uint8_t type)
{
    json_t *value = json_null();
    switch (type) {
    case '"':
    case 'c':
    case 'm':
    case 'M':
        return read_bytes(reader);
    case 'l':
        return read_big_integer(&reader->cursor);
    case 'f':
        return read_float(reader);
    case '[':
        return read_array(reader);
    case '{':
        return read_pairs(reader);
    case '}':
        value = read_pairs(reader);
        json_decref(read_value(reader));
        return value;
    case '/':
        json_decref(read_bytes(reader));
        cursor_u8(&reader->cursor);
        return value;
    case 'o':
    case 'S':
        json_decref(read_value(reader));
        json_decref(read_pairs(reader));
        return value;
    case 'u':
        json_decref(read_value(reader));
        json_decref(read_bytes(reader));
        return value;
    case 'U':
    case 'd':
        json_decref(read_value(reader));
        json_decref(read_value(reader));
        return value;
    default:
        return fail(reader, "a value is of no known type");
    }
}

static json_t *read_numbered(struct marshal_reader *reader, uint8_t type)
{
    size_t number = json_array_size(reader->objects);
    json_array_append_new(reader->objects, json_null());
    json_t *value = read_object(reader, type);
    /* Shared containers could make a small file describe a huge one. */
    if (!json_is_array(value) && !json_is_object(value))
        json_array_set(reader->objects, number, value);
    return value;
}

/* A value with instance variables, such as a string with its encoding. */
static json_t *read_with_variables(struct marshal_reader *reader)
{
    /* An object with a _dump of its own, such as a Time, gets its number after its variables. */
    bool is_dumped = cursor_left(&reader->cursor) && *reader->cursor.next == 'u';
    json_t *value =
        is_dumped ? read_object(reader, cursor_u8(&reader->cursor)) : read_value(reader);
    json_decref(read_pairs(reader));
    if (is_dumped)
        json_array_append_new(reader->objects, json_null());
    return value;
}

static json_t *read_typed(struct marshal_reader *reader, uint8_t type)
{
    switch (type) {
    case '0':
        return json_null();
    case 'T':
    case 'F':
        return json_boolean(type == 'T');
    case 'i':
        return json_integer(read_integer(&reader->cursor));
    case ':': {
        json_t *symbol = read_bytes(reader);
        json_array_append(reader->symbols, symbol);
        return symbol;
    }
    case ';':
        return read_link(reader, reader->symbols);
    case '@':
        return read_link(reader, reader->objects);
    case 'I':
        return read_with_variables(reader);
    case 'e':
    case 'C':
        json_decref(read_value(reader));
        return read_value(reader);
    default:
        return read_numbered(reader, type);
    }
}

static json_t *read_value(struct marshal_reader *reader)
{
    if (reader->depth >= LIMIT_NESTING)
        return fail(reader, "it passes the limit of nesting");
    if (++reader->values > LIMIT_VALUES)
        return fail(reader, "it passes the limit on the number of values");
    reader->depth++;
    json_t *value = read_typed(reader, cursor_u8(&reader->cursor));
    reader->depth--;
    return value;
}

json_t *marshal_parse(const struct format_input *input, struct error *error)
{
    struct marshal_reader reader = { .cursor = cursor_over(input->bytes, input->size),
                                     .symbols = json_array(),
                                     .objects = json_array() };
    cursor_u16(&reader.cursor);
    json_t *root = read_value(&reader);
    json_decref(reader.symbols);
    json_decref(reader.objects);
    if (!reader.cursor.failed)
        return root;
    json_decref(root);
    struct number_text place = units_count(cursor_offset(&reader.cursor));
    if (reader.cause)
        error_set(error, "the Marshal data cannot be read at byte %s: %s", place.text,
                  reader.cause);
    else
        error_set(error,
                  "the Marshal data ends early, in the value at byte %s; copy the file again",
                  place.text);
    return NULL;
}
