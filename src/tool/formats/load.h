/* Reads a profile in any format that chiri knows, detected by content, compressed or not. */
#ifndef TOOL_FORMATS_LOAD_H
#define TOOL_FORMATS_LOAD_H

#include "tool/formats/format.h"

/* "-" is standard input. The profile is finished; what was skipped is in its notes. */
struct profile *load_file(const char *path, const struct load_options *options,
                          struct error *error);

/* The same for a file's contents. The error does not name the file. */
struct profile *load_bytes(const void *bytes, size_t size, const struct load_options *options,
                           struct error *error);

#endif
