/* The files that a profiled program had mapped, for sources that store addresses and leave the
 * naming to their reader. A file is opened when an address first falls in it. */
#ifndef TOOL_FORMATS_MAPPED_FILE_H
#define TOOL_FORMATS_MAPPED_FILE_H

#include "tool/formats/load.h"
#include "tool/symbols/binary.h"

struct mapped_file {
    uint32_t number; /* its index in the collection, plus 1 */
    const char *path;
    struct build_id build_id; /* as the source gave it */
    uint64_t inode;           /* or 0 */
    bool is_replaced;         /* by --binary */

    bool is_open;
    struct binary *binary; /* NULL when the file that ran cannot be found */
    struct word_map unnamed_frames;
};

/* Start with only `profile` and `options` set. */
struct mapped_files {
    struct profile *profile;
    const struct load_options *options;
    struct symbolizer *symbolizer;
    VECTOR(struct mapped_file *) files;
    struct word_map by_identity;
    struct arena arena;
};

/* The same path and build id give the same file. It lives as long as the collection. */
struct mapped_file *mapped_files_get(struct mapped_files *files, const char *path,
                                     struct build_id build_id, uint64_t inode);

/* Puts --binary in the place of the file of its name, or else of the first that is no library, and
 * returns that file. Call it before any file is opened. NULL without --binary or such a file. */
struct mapped_file *mapped_files_apply_binary(struct mapped_files *files);

/* The ELF file, or NULL. It is sought at its path, then in perf's cache of build ids. */
const struct elf_file *mapped_file_open(struct mapped_files *files, struct mapped_file *file);

/* The frame for an address of which no more is known. `file` may be NULL. The name is `number` in
 * hexadecimal, after the file's name if it `is_offset`. */
frame_id mapped_file_unnamed_frame(struct mapped_files *files, struct mapped_file *file,
                                   uint64_t number, bool is_offset);

/* The image of chiri's own vDSO, which every process of this kernel shares. It may be empty. */
struct cursor own_vdso(void);

/* Warns of the files that were not found, stores the code of the others, and releases all. */
void mapped_files_finish(struct mapped_files *files);

#endif
