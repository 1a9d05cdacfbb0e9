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

/* `number` 0 is the recording's own file. */
static const char *path_of(char path[static PATH_MAX], const char *folder, uint32_t number)
{
    struct text text = text_over(path, PATH_MAX);
    text_add(&text, folder);
    text_add(&text, number ? "/" SPOOL_FILE_PREFIX : "/" RECORDING_FILE);
    if (number)
        text_add_number(&text, number, 10);
    return path;
}

int folders_share_spool(const char *from, const char *to, uint32_t number)
{
    char paths[2][PATH_MAX];
    return (int)-SYSTEM_CALL(SYS_linkat, AT_FDCWD, path_of(paths[0], from, number), AT_FDCWD,
                             path_of(paths[1], to, number), 0);
}

void folders_remove_spool(const char *folder, uint32_t number)
{
    char path[PATH_MAX];
    SYSTEM_CALL(SYS_unlinkat, AT_FDCWD, path_of(path, folder, number), 0);
}

void folders_remove(const char *folder, const struct recording *recording)
{
    for (uint32_t number = 0; number <= recording->image_count; number++)
        folders_remove_spool(folder, number);
    SYSTEM_CALL(SYS_unlinkat, AT_FDCWD, folder, AT_REMOVEDIR);
}
