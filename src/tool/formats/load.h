/* Reads a profile in any format that chiri knows, detected by content, gzipped or not. */
#ifndef TOOL_FORMATS_LOAD_H
#define TOOL_FORMATS_LOAD_H

#include "tool/model/profile.h"

struct load_options {
    /* The executable, for a format that stores addresses and does not find it; or NULL. */
    const char *binary;
};

/* "-" is standard input. The profile is finished; what was skipped is in its notes. */
struct profile *load_file(const char *path, const struct load_options *options,
                          struct error *error);

#endif
