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
    VECTOR_SORT(numbers, ascending);
    return true;
}

bool spool_files_list(const char *folder, const struct recording *recording, spool_numbers *numbers)
{
    bool is_listed = list_folder(folder, numbers);
    int cause = errno;
    size_t listed = numbers->count;
    uint32_t last = recording->has_recorder ? recording->image_count : 0;
    for (uint32_t number = 1, next = 0; number <= LESSER(last, RECORDING_MAX_IMAGES); number++) {
        while (next < listed && numbers->items[next] < number)
            next++;
        if (next < listed && numbers->items[next] == number)
            continue;
        int descriptor = recorder_ask(folder, RECORDER_OPEN_SPOOL, number);
        if (descriptor >= 0 && close(descriptor) == 0)
            VECTOR_PUSH(numbers, number);
        else if (descriptor != -ENODATA)
            break;
    }
    VECTOR_SORT(numbers, ascending);
    errno = cause;
    return is_listed || numbers->count > 0;
}

int spool_files_open(const char *folder, uint32_t number)
{
    int descriptor = spool_open_file(folder, number);
    return descriptor == -ENOENT ? recorder_ask(folder, RECORDER_OPEN_SPOOL, number) : descriptor;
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
