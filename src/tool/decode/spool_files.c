#include "tool/decode/spool_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/spool/recorder.h"
#include "common/spool/spool.h"

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool list_folder(const char *folder, spool_numbers *numbers)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return false;
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (strncmp(entry->d_name, SPOOL_FILE_PREFIX, strlen(SPOOL_FILE_PREFIX)) == 0)
            VECTOR_PUSH(numbers, strtoul(entry->d_name + strlen(SPOOL_FILE_PREFIX), NULL, 10));
    }
    closedir(directory);
    return true;
}

static void list_held(const char *folder, spool_numbers *numbers)
{
    int list = recorder_ask(folder, RECORDER_LIST_SPOOLS, 0);
    if (list < 0)
        return;
    uint32_t some[1024];
    for (ssize_t size; (size = read(list, some, sizeof some)) > 0;) {
        for (size_t i = 0; i < size / sizeof *some; i++)
            VECTOR_PUSH(numbers, some[i]);
    }
    close(list);
}

bool spool_files_list(const char *folder, const struct recording *recording, spool_numbers *numbers)
{
    bool is_listed = list_folder(folder, numbers);
    int cause = errno;
    if (recording->has_recorder)
        list_held(folder, numbers);
    VECTOR_SORT(numbers, ascending);
    size_t count = 0;
    VECTOR_EACH(numbers, number) {
        if (count == 0 || numbers->items[count - 1] != *number)
            numbers->items[count++] = *number;
    }
    numbers->count = count;
    errno = cause;
    return is_listed || numbers->count > 0;
}

int spool_files_open(const char *folder, uint32_t number)
{
    int descriptor = spool_open_file(folder, number);
    int held = descriptor == -ENOENT ? recorder_ask(folder, RECORDER_OPEN_SPOOL, number) : -1;
    return held >= 0 ? held : descriptor;
}

int spool_files_open_recording(const char *folder)
{
    int descriptor = recording_open_file(folder, RECORDING_FILE, O_RDONLY | O_NONBLOCK);
    return descriptor == -ENOENT ? recorder_ask(folder, RECORDER_OPEN_RECORDING, 0) : descriptor;
}

int spool_files_open_plan(const char *folder)
{
    int descriptor = recording_open_file(folder, RECORDING_PLAN_FILE, O_RDONLY | O_NONBLOCK);
    return descriptor == -ENOENT ? recorder_ask(folder, RECORDER_OPEN_PLAN, 0) : descriptor;
}

void spool_files_remove(const char *folder, const struct recording *recording, uint32_t number)
{
    /* Where the folder has been deleted, anyone may have put a link. */
    int directory = recording_open_file(folder, ".", O_PATH);
    if (directory >= 0) {
        char *name = memory_format(SPOOL_FILE_PREFIX "%u", number);
        unlinkat(directory, name, 0);
        free(name);
        close(directory);
    }
    if (recording->has_recorder)
        recorder_ask(folder, RECORDER_RELEASE_SPOOL, number);
}

bool spool_files_add(const char *folder, uint32_t number, int descriptor)
{
    enum { LARGEST_PAGE_BYTES = 64 * 1024 };
    struct spool_header header;
    if (pread(descriptor, &header, sizeof header, 0) != sizeof header || !header.used)
        return false;
    int copy = spool_create_file(folder, number, align_up(header.used, LARGEST_PAGE_BYTES));
    off_t offset = 0;
    while (copy >= 0 && (uint64_t)offset < header.used &&
           sendfile(copy, descriptor, &offset, header.used - offset) > 0)
        continue;
    return copy >= 0 && close(copy) == 0 && (uint64_t)offset == header.used;
}
