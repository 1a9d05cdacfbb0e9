/* Ruby's Marshal format, read as data: no class is looked up and nothing is run. */
#ifndef TOOL_FORMATS_MARSHAL_H
#define TOOL_FORMATS_MARSHAL_H

#include "tool/formats/json.h"

/* Symbols become strings, as do the keys of hashes. Strings may be in any encoding. Objects of
 * other classes become null, as does a second reference to an array or a hash. */
json_t *marshal_parse(const struct format_input *input, struct error *error);

#endif
