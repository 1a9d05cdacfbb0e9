/* The files that the watched processes have mapped. Each is opened as soon as its mapping is known,
 * and held until chiri ends, so that it can be read when it has been deleted or its container is
 * gone. */
#ifndef TOOL_SOURCES_KERNEL_FILES_H
#define TOOL_SOURCES_KERNEL_FILES_H

#include <sys/stat.h>

#include "common/spool/writer.h"
#include "common/unwind/unwind.h"
#include "tool/sources/kernel/proc.h"

struct live_file {
    struct mapped_file
        mapped;           /* what an address_space points to; only its number and path are set */
    struct elf_file *elf; /* NULL when it could not be reached */
    int root;             /* a descriptor, or -1 when the process shares chiri's */
    struct unwind_module tables; /* all zeroes until it is needed */
};

/* All zeroes is an empty collection. */
struct live_files {
    VECTOR(struct live_file *) files; /* by number, less 1 */
    struct word_map by_identity;
    struct word_map modules; /* by a hash of their mappings */
    struct word_map roots;   /* a mount namespace's inode, to a descriptor of its root */
    struct arena arena;
};

/* A path by which chiri can reach the file that was mapped from `path`, for the caller to free; or
 * NULL. */
char *live_files_locate(pid_t thread, const struct perf_mapping *record, const char *path,
                        struct stat *status);

/* The file of a mapping, or NULL for generated code. `thread` is any of the process's. */
struct mapped_file *live_files_get(struct live_files *files, pid_t thread,
                                   const struct perf_mapping *record);

static inline struct live_file *live_file_of(const struct mapping *mapping)
{
    return mapping ? (struct live_file *)mapping->file : NULL;
}

/* A file's mapping as the unwinder wants it. */
const struct unwind_module *live_files_module(struct live_files *files,
                                              const struct mapping *mapping);

/* Writes what finalize needs in order to name the addresses of the mapping's file. */
void live_files_describe(struct live_files *files, const struct mapping *mapping,
                         bool is_executable, struct spool_writer *writer);

void live_files_free(struct live_files *files);

#endif
