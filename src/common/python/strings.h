/* Python's str objects. */
#ifndef COMMON_PYTHON_STRINGS_H
#define COMMON_PYTHON_STRINGS_H

#include "common/python/target.h"

/* Writes as much as fits, in UTF-8, and returns its size; or -1 for what is no string. The bytes of
 * a path that were not UTF-8 come back as they were. */
ptrdiff_t python_string_read(const struct python_target *target, struct stack_window *memory,
                             uintptr_t string, char *into, size_t capacity);

#endif
