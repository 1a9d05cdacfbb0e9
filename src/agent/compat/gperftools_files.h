/* gperftools' file formats, made from the process's own spool. Async-signal-safe, and light on the
 * stack: dumps are written from handlers and from inside malloc. */
#ifndef AGENT_COMPAT_GPERFTOOLS_FILES_H
#define AGENT_COMPAT_GPERFTOOLS_FILES_H

#include "common/base/compiler.h"

/* Bytes in memory of its own. Start from all zeroes. */
struct output {
    char *bytes;
    size_t size;
    size_t capacity;
    bool has_failed;
};

void output_free(struct output *output);
/* Replaces the file's contents from `offset` on. */
bool output_save(const struct output *output, const char *path, size_t offset);

void files_add_cpu_header(struct output *output, int64_t period_ns);
/* The samples of the times (since_ns, until_ns]. Returns their count. */
int64_t files_add_cpu_samples(struct output *output, int64_t period_ns, int64_t since_ns,
                              int64_t until_ns);
void files_add_cpu_trailer(struct output *output);

/* Finds C++'s operator new, which heap profiles leave out. Not for handlers. */
void files_find_operators(void);
void files_add_heap_profile(struct output *output);

#endif
