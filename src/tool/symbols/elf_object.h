/* Reads an ELF object that a JIT made in memory for a debugger, as in the GDB JIT interface. Its
 * addresses are those of the running code. */
#ifndef TOOL_SYMBOLS_ELF_OBJECT_H
#define TOOL_SYMBOLS_ELF_OBJECT_H

#include "common/base/compiler.h"

/* From `address` up to the next row. */
struct object_line {
    uint64_t address;
    const char *file;
    uint32_t line;
};

struct object_function {
    const char *name; /* demangled */
    uint64_t address;
    uint64_t size;
    const struct object_line *lines; /* by address; inlined code has the line of its call */
    size_t line_count;
};

/* Calls `visit` for each function, whose contents last only for that call. False when the image is
 * not an ELF object. */
bool elf_object_read(const void *image, size_t size,
                     void (*visit)(void *context, const struct object_function *function),
                     void *context);

#endif
