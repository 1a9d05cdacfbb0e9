/* Reading the formats that are made of JSON. */
#ifndef TOOL_FORMATS_JSON_H
#define TOOL_FORMATS_JSON_H

#include <jansson.h>

#include "tool/formats/format.h"

/* Whether the input is an object with one of `keys`, which ends with NULL. Nothing is checked. */
bool json_input_has_key(const struct format_input *input, const char *const *keys);

/* Parses the whole input, which may have comment lines before and after it. What is not Unicode in
 * a name reads \xNN or \udNNN. Release the result with json_decref(). */
json_t *json_input_parse(const struct format_input *input, struct error *error);

/* The value of a number, which some writers spell 5.0; -1 for anything else. */
int64_t json_whole_value(const json_t *value);

/* These give 0 for a member that is missing or of another type. */
string_id json_member_string(struct profile *profile, const json_t *object, const char *key);
uint32_t json_member_line(const json_t *object, const char *key);
bool json_member_is(const json_t *object, const char *key, const char *text);

#endif
