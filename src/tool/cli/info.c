#include "tool/views/info.h"
#include "tool/cli/input.h"

static const struct option_spec info_options[] = {
    { "json", 0, NULL, "Print JSON, with integers in nanoseconds, bytes and counts" },
    { 0 },
};

static int run_info(const struct arguments *arguments, struct error *error)
{
    struct profile *profile =
        input_open(arguments, arguments_operand(arguments, 0, DEFAULT_PROFILE_PATH), error);
    if (!profile)
        return command_failed(error);
    struct terminal terminal = terminal_of(stdout);
    if (arguments_has(arguments, "json"))
        info_print_json(stdout, profile);
    else
        info_print(&terminal, profile);
    profile_free(profile);
    return EXIT_OK;
}

const struct command info_command = {
    .name = "info",
    .summary = "Say what a profile holds, and how far it can be trusted",
    .usage = "[--json] [FILE | FOLDER]",
    .description = "Shows the command that was profiled, its times and memory, the quality of the "
                   "samples, and the profile's metrics, labels, modules and markers. FILE defaults "
                   "to " DEFAULT_PROFILE_PATH ".",
    .options = { info_options, input_options },
    .examples = "chiri info\nchiri info --json server.chiri",
    .most_operands = 1,
    .run = run_info,
};
