#include "tool/analysis/merge.h"
#include "tool/cli/input.h"
#include "tool/store/store.h"
#include "tool/util/file.h"

#define DEFAULT_OUTPUT "merged.chiri"

static const struct option_spec merge_options[] = {
    { "output", 'o', "OUT", "Where to write the sum (" DEFAULT_OUTPUT ")" },
    { 0 },
};

static bool add_files(struct merger *merger, const struct arguments *arguments, struct error *error)
{
    VECTOR_EACH(&arguments->operands, path) {
        struct profile *profile = input_open(arguments, *path, error);
        if (!profile)
            return false;
        bool is_added = merger_add(merger, profile, error);
        profile_free(profile);
        if (!is_added)
            return error_prefix(error, "%s", *path);
    }
    return true;
}

static int run_merge(const struct arguments *arguments, struct error *error)
{
    const char *output = arguments_text(arguments, "output", DEFAULT_OUTPUT);
    size_t count = arguments->operands.count;
    if (count == 0) {
        error_set_usage(error, "merge needs profiles to add up: chiri merge [-o OUT] FILE...");
        return EXIT_USAGE;
    }
    struct merger merger = { 0 };
    bool is_saved = file_check_writable(output, error) && add_files(&merger, arguments, error) &&
                    merger_finish(&merger, error) && store_save(merger.sum, output, error);
    merger_free(&merger);
    if (is_saved && !arguments_has(arguments, "output"))
        command_say("wrote %s", output);
    return is_saved ? EXIT_OK : command_failed(error);
}

const struct command merge_command = {
    .name = "merge",
    .summary = "Add up the profiles of several runs or hosts",
    .usage = "[-o OUT] (FILE | FOLDER)...",
    .description = "Adds up profiles that have the same metrics, and writes a .chiri file. Their "
                   "timelines are laid end to end. With one FILE, it converts another format.",
    .options = { merge_options, input_options },
    .examples = "chiri merge -o week.chiri monday.chiri tuesday.chiri",
    .most_operands = SIZE_MAX,
    .run = run_merge,
};
