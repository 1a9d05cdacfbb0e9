#include "tool/cli/arguments.h"
#include "tool/cli/progress.h"
#include "tool/decode/folder.h"

static const struct option_spec options[] = {
    { "output", 'o', "FILE", "Where the profile goes, if not where it was meant to" },
    { 0 },
};

static int run_command(const struct arguments *arguments, struct error *error)
{
    const char *folder = arguments_operand(arguments, 0, NULL);
    if (!folder)
        error_set_usage(error, "finish needs the folder of a recording; see chiri finish --help");
    else if (!folder_is_recording(folder))
        error_set(error, "%s is not the folder of a recording", folder);
    else if (folder_finish(folder, arguments_text(arguments, "output", NULL),
                           progress_for_terminal(), error))
        return EXIT_OK;
    return command_failed(error);
}

const struct command finish_command = {
    .name = "finish",
    .summary = "Save a recording that was left behind",
    .usage = "[-o FILE] FOLDER",
    .description = "Turns the samples in a recording's temporary folder into a profile, and "
                   "removes the folder. Other "
                   "commands do this by themselves when they are asked for the profile that it was "
                   "meant to become.",
    .options = { options },
    .examples = "chiri finish -o saved.chiri /tmp/chiri-5e1d0c9a-71f3b2c4d8e9a605",
    .most_operands = 1,
    .run = run_command,
};
