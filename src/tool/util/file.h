/* Whole files in and out. */
#ifndef TOOL_UTIL_FILE_H
#define TOOL_UTIL_FILE_H

#include "tool/util/buffer.h"
#include "tool/util/error.h"

/* Appends the file to `contents`; "-" is standard input. Refuses more than `limit_bytes`. */
bool file_read(const char *path, size_t limit_bytes, struct buffer *contents, struct error *error);

/* A file is for its owner alone, unless these say more and the umask allows it. */
enum file_flag {
    FILE_FOR_GROUP = 1,
    FILE_FOR_OTHERS = 2,
    FILE_KEEP_OLD = 4, /* the file that is replaced becomes PATH.old */
};

/* The flags that make a file as private as the one at `path`, from which it is derived. */
unsigned file_readers(const char *path);

/* Makes standard output as private as `flags` say, if it is an empty file, as after > OUT. */
void file_restrict_standard_output(unsigned flags);

/* Replaces `path` in one step, or leaves it alone. A symbolic link is replaced, not followed,
 * unless it leads to a device or pipe, as /dev/stdout does: those are written to. */
bool file_write(const char *path, const void *bytes, size_t size, unsigned flags,
                struct error *error);

/* Whether file_write() could create `path` now. */
bool file_check_writable(const char *path, struct error *error);

/* The caller frees these. The file need not exist; its folder's links are resolved if that does. */
char *file_folder(const char *path);
char *file_absolute_path(const char *path);

const char *file_base_name(const char *path);

#endif
