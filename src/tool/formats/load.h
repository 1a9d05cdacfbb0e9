/* Reads a profile in any format that chiri knows, detected by content, gzipped or not. */
#ifndef TOOL_FORMATS_LOAD_H
#define TOOL_FORMATS_LOAD_H

#include "tool/model/profile.h"

struct load_options {
    /* The executable, for a format that stores addresses and does not find it; or NULL. */
    const char *binary;
    /* When the profile was written, or 0: a binary that is newer cannot be the one that ran.
     * load_file() sets it. */
    int64_t written_ns;
    bool skips_events; /* the caller shows no timeline, so a reader may leave it out */
};

/* "-" is standard input. The profile is finished; what was skipped is in its notes. */
struct profile *load_file(const char *path, const struct load_options *options,
                          struct error *error);

/* The same for a file's contents. The error does not name the file. */
struct profile *load_bytes(const void *bytes, size_t size, const struct load_options *options,
                           struct error *error);

#endif
