/* Errors as values. A function that can fail takes a struct error and returns false or NULL. */
#ifndef TOOL_UTIL_ERROR_H
#define TOOL_UTIL_ERROR_H

#include "common/base/compiler.h"

struct error {
    /* The cause and the fix, without "chiri: " or a final newline. It may have several lines. */
    char message[2048];
    /* The call was wrong, not the world: the command exits with 2. */
    bool is_usage;
};

/* Each returns false, so that a caller can write `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
bool error_set_usage(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "CONTEXT: " before the message. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

#endif
