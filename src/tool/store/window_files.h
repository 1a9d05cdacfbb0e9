/* The files that `record --every` writes: FOLDER/20260131T163727.123Z-PID.chiri, for the window's
 * start in UTC and the process that recorded it. No file of another name is listed or removed. */
#ifndef TOOL_STORE_WINDOW_FILES_H
#define TOOL_STORE_WINDOW_FILES_H

#include "tool/util/error.h"
#include "tool/util/vector.h"

struct window_file {
    char *path;
    int64_t start_unix_ns; /* cut to milliseconds */
    uint32_t recorder;
    int64_t size_bytes;
};

typedef VECTOR(struct window_file) window_file_list;

/* The caller frees it. */
char *window_files_path(const char *folder, int64_t start_unix_ns, uint32_t recorder);

/* Oldest first. Whatever the result, the caller calls window_files_free(). */
bool window_files_list(const char *folder, window_file_list *files, struct error *error);
void window_files_free(window_file_list *files);

/* Removes the oldest windows until the others take at most `most_bytes`, and returns what they
 * take. The newest always stays. */
int64_t window_files_trim(const char *folder, int64_t most_bytes);

#endif
