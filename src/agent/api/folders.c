#include "agent/api/folders.h"

#include <fcntl.h>

#include "common/base/command_line.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/spool/format.h"

static void read_command(void *into)
{
    struct recording *recording = into;
    long descriptor =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/thread-self/cmdline", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    char words[COMMAND_LINE_BYTES];
    long size = SYSTEM_CALL(SYS_read, descriptor, words, sizeof words - 1);
    SYSTEM_CALL(SYS_close, descriptor);
    size = GREATER(size, 0);
    words[size] = '\0';
    command_line_from_proc(recording->command, words, size);
}

void folders_describe_command(struct recording *recording)
{
    private_files_run(read_command, recording);
}

/* `number` is 0 for a file that has none. */
static const char *path_of(char path[static PATH_MAX], const char *folder, const char *name,
                           uint32_t number)
{
    struct text text = text_over(path, PATH_MAX);
    text_add(&text, folder);
    text_add(&text, "/");
    text_add(&text, name);
    if (number)
        text_add_number(&text, number, 10);
    return path;
}

int folders_share_spool(const char *from, const char *to, uint32_t number)
{
    char paths[2][PATH_MAX];
    return (int)-SYSTEM_CALL(SYS_linkat, AT_FDCWD,
                             path_of(paths[0], from, SPOOL_FILE_PREFIX, number), AT_FDCWD,
                             path_of(paths[1], to, SPOOL_FILE_PREFIX, number), 0);
}

static void remove_file(const char *folder, const char *name, uint32_t number)
{
    char path[PATH_MAX];
    SYSTEM_CALL(SYS_unlinkat, AT_FDCWD, path_of(path, folder, name, number), 0);
}

void folders_remove(const char *folder, const struct recording *recording)
{
    remove_file(folder, RECORDING_FILE, 0);
    remove_file(folder, RECORDING_PLAN_FILE, 0);
    for (uint32_t number = LESSER(recording->image_count, RECORDING_MAX_IMAGES); number; number--)
        remove_file(folder, SPOOL_FILE_PREFIX, number);
    SYSTEM_CALL(SYS_unlinkat, AT_FDCWD, folder, AT_REMOVEDIR);
}
