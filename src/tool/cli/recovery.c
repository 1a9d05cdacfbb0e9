#include "tool/cli/recovery.h"

#include <string.h>

#include "tool/cli/command.h"
#include "tool/cli/progress.h"
#include "tool/record/folder.h"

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
    return load_file(path, options, error);
}
