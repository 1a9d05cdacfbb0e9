/* Tells which flag makes a runtime name its code. */
#ifndef TOOL_DECODE_JIT_HINTS_H
#define TOOL_DECODE_JIT_HINTS_H

#include "tool/model/profile.h"

/* `has_names` says for each of the profile's processes whether it named any generated code. */
void jit_hints_add(struct profile *profile, const bool *has_names);

#endif
