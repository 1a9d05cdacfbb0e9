/* V8 ends the name of a JavaScript function with where it is: "JS:*fib /app/main.js:1:13". */
#ifndef TOOL_DECODE_JIT_V8_NAMES_H
#define TOOL_DECODE_JIT_V8_NAMES_H

#include "common/base/compiler.h"

struct v8_place {
    const char *script; /* inside the name, and not ended by a NUL; NULL for any other name */
    size_t script_size;
    uint32_t line;
};

struct v8_place v8_place_in_name(const char *name);

/* How long the "file://" before the path of a module is, or 0. */
size_t v8_scheme_size(const char *script);

#endif
