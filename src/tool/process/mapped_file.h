/* The files that profiled processes have mapped. Those of a recording are sought by path and build
 * id when an address first falls in them. Those of a running process come from live_files.h. */
#ifndef TOOL_PROCESS_MAPPED_FILE_H
#define TOOL_PROCESS_MAPPED_FILE_H

#include "tool/symbols/binary.h"
#include "tool/symbols/symbolizer.h"

struct mapped_file {
    uint32_t number; /* its index in the collection, plus 1 */
    const char *path;
    bool is_open;
    struct elf_file *elf; /* NULL when the file that ran cannot be found */

    /* Of a recording: */
    struct build_id build_id;
    uint64_t inode;        /* or 0 */
    bool is_replaced;      /* by --binary */
    struct binary *binary; /* it owns `elf` */
    struct word_map unnamed_frames;

    /* Of a running process: a descriptor of its root, or -1 when it shares chiri's. */
    int root;
    bool knows_interpreters;
    uint32_t interpreters; /* a bit for each whose code it has */
};

/* Start with the first four set for a recording, and with all zeroes for running processes. */
struct mapped_files {
    struct profile *profile;
    const char *program; /* --binary, or NULL */
    int64_t written_ns;  /* when the recording was written; 0 for one that chiri has just made */
    bool prints_code;
    struct symbolizer *symbolizer;
    VECTOR(struct mapped_file *) files;
    struct word_map by_identity;
    struct word_map roots; /* a mount namespace's inode, to a descriptor of its root */
    struct arena arena;
};

/* A new file, which lives as long as the collection. */
struct mapped_file *mapped_files_add(struct mapped_files *files, const char *path);

/* A recording's file. The same path and build id give the same one. */
struct mapped_file *mapped_files_get(struct mapped_files *files, const char *path,
                                     struct build_id build_id, uint64_t inode);

/* The file of a FRAME_NATIVE word's module. */
static inline struct mapped_file *mapped_files_at(const struct mapped_files *files, uint32_t number)
{
    return files->files.items[number - 1];
}

/* Puts --binary in the place of the file of its name, or else of the first that is no library, and
 * returns that file. Call it before any file is opened. NULL without --binary or such a file. */
struct mapped_file *mapped_files_apply_binary(struct mapped_files *files);

/* The ELF file, or NULL. It is sought at its path, then in perf's cache of build ids. */
const struct elf_file *mapped_file_open(struct mapped_files *files, struct mapped_file *file);

/* The image of chiri's own vDSO, which every process of this kernel shares. It may be empty. */
struct cursor own_vdso(void);

/* Warns of a recording's files that were not found, stores the others' code, and frees all. */
void mapped_files_finish(struct mapped_files *files);
void mapped_files_free(struct mapped_files *files);

#endif
