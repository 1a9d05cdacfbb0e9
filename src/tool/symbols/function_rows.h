/* Decides which code is one function, and what it is called. A function's pieces, clones and
 * inlined copies are one row; overloads are not, and only they are shown with their parameters. */
#ifndef TOOL_SYMBOLS_FUNCTION_ROWS_H
#define TOOL_SYMBOLS_FUNCTION_ROWS_H

#include "tool/symbols/binary.h"

/* `scope` is the outermost at the piece, or NULL. */
function_id function_rows_of_piece(struct binary *binary, const struct piece *piece,
                                   struct debug_scope *scope);
function_id function_rows_of_inlined(struct binary *binary, struct debug_scope *scope);
/* The row of a piece that several functions share, or 0. `has_own_lines` is cleared when those
 * come from different source lines. */
function_id function_rows_of_shared(struct binary *binary, const struct piece *piece,
                                    bool *has_own_lines);

/* Appends "function", "variable+0x8" or "function@got"; false when nothing is known to be there. */
bool function_rows_name_address(struct binary *binary, uint64_t address, struct buffer *name);

/* NULL is allowed. */
void function_rows_free(struct function_rows *rows);

#endif
