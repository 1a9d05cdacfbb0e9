/* Makes the symbols of C++, Rust, Crystal and Go readable. */
#ifndef TOOL_SYMBOLS_DEMANGLE_H
#define TOOL_SYMBOLS_DEMANGLE_H

#include "tool/util/buffer.h"

/* Appends the name of the function to which `symbol` belongs: a piece or clone that the compiler
 * made of it (.cold, .part.0) has its name. A symbol that is not mangled, or is malformed, stays as
 * it is. The parameters of a C++ or Crystal function come last, and the result is the length of the
 * name before them: enough for a reader, unless the function has overloads. */
size_t demangle(const char *symbol, struct buffer *output);

/* Whether it is a symbol of C++, Rust or a Crystal method. NULL is allowed. */
bool demangle_is_mangled(const char *symbol);

/* The length of `symbol` without the suffixes of pieces and clones. */
size_t demangle_stem_length(const char *symbol);

/* Appends a name that a C++ compiler wrote, with the standard library's types as people write
 * them: std::string, std::vector<int>. */
void demangle_tidy_cxx(const char *name, struct buffer *output);

#endif
