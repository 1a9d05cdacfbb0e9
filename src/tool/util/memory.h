/* Allocation that does not return on failure. Readers check sizes from a file against their limits
 * before they get here. Release with free(). */
#ifndef TOOL_UTIL_MEMORY_H
#define TOOL_UTIL_MEMORY_H

#include <stdlib.h>

#include "common/base/compiler.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* `handler` must not return. Without one, exhaustion aborts. */
void memory_on_exhaustion(void (*handler)(void));
/* For when a library has run out of memory. */
_Noreturn void memory_exhausted(void);

/* Zeroed. */
void *memory_allocate(size_t count, size_t item_size) NEVER_NULL;
void *memory_resize(void *block, size_t count, size_t item_size) NEVER_NULL;
char *memory_copy_string(const char *text) NEVER_NULL;
char *memory_format(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

#endif
