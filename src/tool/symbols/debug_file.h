/* Finds the files that hold a binary's debug information. A file is taken only when its build id,
 * or failing that its checksum, proves that it belongs. The caller closes it. */
#ifndef TOOL_SYMBOLS_DEBUG_FILE_H
#define TOOL_SYMBOLS_DEBUG_FILE_H

#include "tool/symbols/elf_file.h"

struct debug_search {
    const char *root; /* where the binary's file system starts: "" for ours */
    struct build_id build_id;
    const char *path;            /* of the binary beneath `root`, or NULL */
    const struct elf_file *file; /* the binary, or NULL when it is gone */
};

bool debug_file_has_dwarf(const struct elf_file *file);

/* Looks by build id, then by .gnu_debuglink, then asks the servers of DEBUGINFOD_URLS, if any. */
struct elf_file *debug_file_find(const struct debug_search *search);
/* The file into which dwz moved what `file` shares with others, or NULL. */
struct elf_file *debug_file_find_shared(const struct elf_file *file, const char *root);
/* The binary itself from the servers of DEBUGINFOD_URLS, or NULL. */
struct elf_file *debug_file_fetch_binary(struct build_id build_id, const char *path);

#endif
