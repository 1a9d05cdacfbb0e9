#include "tool/cli/recovery.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/cli/command.h"
#include "tool/cli/progress.h"
#include "tool/decode/folder.h"

static bool check_readable(const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0 || access(path, R_OK) == 0 || (errno != ENOENT && errno != EACCES))
        return true;
    return error_set(error, "cannot open %s: %s; %s", path, strerror(errno),
                     errno == EACCES ? "a profile is private to whoever recorded it, so have them "
                                       "share it with chown or chmod"
                                     : "name a profile, or make one with chiri record -- COMMAND");
}

struct profile *recovery_load(const char *path, const struct load_options *options,
                              struct error *error)
{
    if (folder_is_recording(path))
        return folder_load(path, progress_for_terminal(), error);

    bool is_newer = false;
    char *folder = strcmp(path, "-") == 0 ? NULL : folder_find_abandoned(path, &is_newer);
    if (folder && is_newer) {
        command_say("the last recording of %s was not finished; saving what it holds", path);
        struct error cause;
        if (!folder_finish(folder, path, progress_for_terminal(), &cause)) {
            command_say("%s", cause.message);
            struct profile *profile = folder_load(folder, progress_for_terminal(), error);
            free(folder);
            return profile;
        }
    } else if (folder) {
        command_say("an earlier recording of %s was never finished; keep it with chiri finish -o "
                    "FILE %s, or remove that folder",
                    path, folder);
    }
    free(folder);
    return check_readable(path, error) ? load_file(path, options, error) : NULL;
}

bool recovery_is_window_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
           !folder_is_recording(path);
}

void recovery_save_windows(const char *path)
{
    bool is_saved = true;
    bool is_newer;
    for (char *folder; is_saved && (folder = folder_find_abandoned(path, &is_newer));
         free(folder)) {
        command_say("a recording into %s was not finished; saving its open window", path);
        struct error error;
        is_saved = folder_finish(folder, path, progress_for_terminal(), &error);
        if (!is_saved)
            command_say("%s", error.message);
    }
}
