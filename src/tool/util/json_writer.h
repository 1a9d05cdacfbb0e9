/* Writes JSON into a buffer, and places the commas. A `key` is NULL for an element of an array. */
#ifndef TOOL_UTIL_JSON_WRITER_H
#define TOOL_UTIL_JSON_WRITER_H

#include <stdio.h>

#include "tool/util/buffer.h"

/* An object in an array starts a line. */
void json_open_object(struct buffer *json, const char *key);
void json_close_object(struct buffer *json);
void json_open_array(struct buffer *json, const char *key);
void json_close_array(struct buffer *json);

void json_add_text(struct buffer *json, const char *key, const char *text);
void json_add_integer(struct buffer *json, const char *key, int64_t number);
/* null when it is not finite. */
void json_add_real(struct buffer *json, const char *key, double number);
void json_add_bool(struct buffer *json, const char *key, bool value);
void json_add_null(struct buffer *json, const char *key);
/* Exactly `millionths` / 1,000,000. */
void json_add_decimal(struct buffer *json, const char *key, int64_t millionths);

/* Prints the document with a final newline, and releases it. */
void json_print(struct buffer *json, FILE *stream);

#endif
