/* Names for functions to which the compiler gave no linkage name, as GCC does with all that is
 * private to a unit. */
#ifndef TOOL_SYMBOLS_DEBUG_NAMES_H
#define TOOL_SYMBOLS_DEBUG_NAMES_H

#include "tool/symbols/debug_info.h"
#include "tool/util/buffer.h"

/* Appends the function's name, after the namespaces, types and functions that it stands in. */
void debug_names_qualify(struct debug_info *info, const struct debug_function *function,
                         struct buffer *output);
/* GCC gives a lambda's function no file or line, but its type has them. Others stay as they are. */
void debug_names_place_lambda(struct debug_info *info, struct debug_function *function);
/* Appends "(int, char const*)". */
void debug_names_parameters(struct debug_info *info, const struct debug_function *function,
                            struct buffer *output);

#endif
