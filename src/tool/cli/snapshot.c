#include "tool/cli/arguments.h"
#include "tool/cli/progress.h"
#include "tool/decode/folder.h"
#include "tool/store/store.h"

static const struct option_spec options[] = {
    { "output", 'o', "FILE", "Where the profile goes" },
    { 0 },
};

static int run_command(const struct arguments *arguments, struct error *error)
{
    const char *folder = arguments_operand(arguments, 0, NULL);
    const char *output = arguments_text(arguments, "output", NULL);
    struct profile *profile = NULL;
    if (!folder || !output)
        error_set_usage(error, "snapshot needs -o FILE and the folder of a recording");
    else if (!folder_is_recording(folder))
        error_set(error, "%s is not the folder of a recording", folder);
    else
        profile = folder_load(folder, progress_for_terminal(), error);
    bool is_saved = profile && store_save(profile, output, error);
    profile_free(profile);
    return is_saved ? EXIT_OK : command_failed(error);
}

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Save a recording that is still going on",
    .usage = "-o FILE FOLDER",
    .description = "Saves what a recording's temporary folder holds so far, and lets the recording "
                   "go on. A recorded program finds the folder in CHIRI_RECORDING.",
    .options = { options },
    .examples =
        "chiri record -- sh -c 'make; chiri snapshot -o make.chiri $CHIRI_RECORDING; make check'",
    .most_operands = 1,
    .run = run_command,
};
