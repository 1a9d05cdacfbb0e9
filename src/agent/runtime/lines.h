/* Reads text files such as those of /proc. Async-signal-safe; it works in private_files_run(). */
#ifndef AGENT_RUNTIME_LINES_H
#define AGENT_RUNTIME_LINES_H

#include "common/base/compiler.h"

/* Calls `visit` with each line, without its newline, until that returns false. A line longer than
 * `buffer` is cut. False when the file cannot be opened. */
bool lines_read(const char *path, char *buffer, size_t buffer_size,
                bool (*visit)(const char *line, void *context), void *context);

/* The arguments of lines_read(). */
struct lines {
    char *buffer;
    size_t buffer_size;
    bool (*visit)(const char *line, void *context);
    void *context;
};

/* The same for an open file, within private_files_run(). False when nothing could be read. */
bool lines_read_descriptor(int descriptor, const struct lines *lines);

/* `base` is 10 or 16. Returns what follows the digits. */
const char *lines_parse_number(const char *text, unsigned base, uint64_t *value);

/* A line of /proc/self/maps. */
struct mapping {
    uintptr_t start;
    uintptr_t end;
    uint64_t offset; /* in its file */
    uint64_t inode;
    bool is_executable;
    const char *path; /* inside the line; "" for anonymous memory */
};

void lines_parse_mapping(const char *line, struct mapping *mapping);
/* The mapping that holds `address`. Its path lies in `buffer`. */
bool lines_find_mapping(uintptr_t address, char *buffer, size_t buffer_size,
                        struct mapping *mapping);

#endif
