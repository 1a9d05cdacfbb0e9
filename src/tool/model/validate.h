/* Checks what profile.h promises of a finished profile. Tests and fuzzers of whatever makes
 * profiles call it. */
#ifndef TOOL_MODEL_VALIDATE_H
#define TOOL_MODEL_VALIDATE_H

#include "tool/model/profile.h"

/* The error names the first table, row and field that is wrong. */
bool profile_validate(const struct profile *profile, struct error *error);

/* For a reader, before it adds the code to the profile. */
bool profile_validate_code(const struct profile *profile, const struct code *code);

#endif
