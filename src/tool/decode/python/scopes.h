/* Python 3.10 keeps no qualified name with its code. This finds it from the source. */
#ifndef TOOL_DECODE_PYTHON_SCOPES_H
#define TOOL_DECODE_PYTHON_SCOPES_H

#include "tool/util/arena.h"

/* The statements of one file. All zeroes has none. */
struct scopes {
    VECTOR(struct statement {
        uint32_t line;
        uint32_t parent; /* the def or class that it lies in, plus one; or 0 */
        uint32_t indent;
        bool is_class;
        bool is_decorator;
        const char *name; /* of a def or class, in the text; or NULL */
        size_t name_size;
    }) statements;
};

/* The text must outlive the result. It may be anything. */
struct scopes scopes_parse(const char *text);

/* The __qualname__ of the code called `name` that begins at `line`, which the caller frees. Where
 * the text has something else there, it is `name`. */
char *scopes_qualify(const struct scopes *scopes, const char *name, uint32_t line);

#endif
