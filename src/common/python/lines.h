/* From an instruction to its line, by a code object's co_linetable. */
#ifndef COMMON_PYTHON_LINES_H
#define COMMON_PYTHON_LINES_H

#include "common/python/target.h"

/* `table` is a bytes object, and `offset` is in bytes from the first instruction. An instruction
 * that has no line gets that of the one before it. 0 when the table cannot be read. */
uint32_t python_line_find(const struct python_target *target, struct stack_window *memory,
                          uintptr_t table, uint32_t first_line, size_t offset);

#endif
