/* The demanglers behind demangle.h. Each appends to `output` and returns true, or returns false and
 * may leave a part there. `name_end` is moved to where the parameters start, if there are any. */
#ifndef TOOL_SYMBOLS_DEMANGLE_LANGUAGES_H
#define TOOL_SYMBOLS_DEMANGLE_LANGUAGES_H

#include "tool/util/buffer.h"

bool demangle_cxx(const char *symbol, struct buffer *output, size_t *name_end);
bool demangle_rust_legacy(const char *symbol, struct buffer *output);
bool demangle_rust_v0(const char *symbol, struct buffer *output);

/* Appends a code point in UTF-8, unless it is NUL or not a character. */
bool demangle_add_character(struct buffer *output, uint64_t character);

#endif
