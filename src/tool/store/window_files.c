#include "tool/store/window_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/util/file.h"
#include "tool/util/text.h"

#define TIME_FORMAT "%Y%m%dT%H%M%S"

char *window_files_path(const char *folder, int64_t start_unix_ns, uint32_t recorder)
{
    char time[32];
    struct tm parts;
    strftime(time, sizeof time, TIME_FORMAT,
             gmtime_r(&(time_t){ start_unix_ns / NS_PER_SECOND }, &parts));
    return memory_format("%s/%s.%03dZ-%u.chiri", folder, time,
                         (int)(start_unix_ns % NS_PER_SECOND / NS_PER_MS), recorder);
}

/* Only a name that chiri would write exactly so is a window's. */
static bool parse_name(const char *folder, const char *name, struct window_file *file)
{
    struct tm parts = { 0 };
    uint64_t ms;
    uint64_t recorder;
    char *next = strptime(name, TIME_FORMAT ".", &parts);
    if (!next || !text_take_number(&next, 10, &ms) || !text_take(&next, "Z-") ||
        !text_take_number(&next, 10, &recorder))
        return false;
    time_t seconds = timegm(&parts);
    if (seconds < 0 || seconds >= INT64_MAX / NS_PER_SECOND)
        return false;
    file->start_unix_ns = seconds * NS_PER_SECOND + (int64_t)(ms % 1000) * NS_PER_MS;
    file->recorder = (uint32_t)recorder;
    file->path = window_files_path(folder, file->start_unix_ns, file->recorder);
    return strcmp(file_base_name(file->path), name) == 0;
}

static int oldest_first(const void *left, const void *right)
{
    return strcmp(((const struct window_file *)left)->path,
                  ((const struct window_file *)right)->path);
}

bool window_files_list(const char *folder, window_file_list *files, struct error *error)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return error_set(error, "cannot open %s: %s", folder, strerror(errno));
    for (struct dirent *entry; (entry = readdir(directory));) {
        struct window_file file = { 0 };
        struct stat status;
        if (parse_name(folder, entry->d_name, &file) &&
            fstatat(dirfd(directory), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode)) {
            file.size_bytes = status.st_size;
            VECTOR_PUSH(files, file);
        } else {
            free(file.path);
        }
    }
    closedir(directory);
    VECTOR_SORT(files, oldest_first);
    return true;
}

void window_files_free(window_file_list *files)
{
    VECTOR_EACH(files, file)
        free(file->path);
    VECTOR_FREE(files);
}

int64_t window_files_trim(const char *folder, int64_t most_bytes)
{
    window_file_list files = { 0 };
    window_files_list(folder, &files, &(struct error){ 0 });
    int64_t bytes = 0;
    VECTOR_EACH(&files, file)
        bytes += file->size_bytes;
    for (size_t i = 0; i + 1 < files.count && bytes > most_bytes; i++) {
        if (unlink(files.items[i].path) == 0 || errno == ENOENT)
            bytes -= files.items[i].size_bytes;
    }
    window_files_free(&files);
    return bytes;
}
