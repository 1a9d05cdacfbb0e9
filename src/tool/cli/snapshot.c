#include "tool/cli/arguments.h"
#include "tool/cli/progress.h"
#include "tool/decode/folder.h"
#include "tool/decode/recorded_process.h"
#include "tool/store/store.h"

static const struct option_spec options[] = {
    { "pid", 'p', "PID", "A process that is being recorded: save it and its descendants" },
    { "output", 'o', "FILE", "Where the profile goes (default " DEFAULT_PROFILE_PATH ")" },
    { 0 },
};

static struct profile *load_process(pid_t pid, struct error *error)
{
    char *folder = recorded_process_folder(pid, error);
    struct profile *profile =
        folder ? folder_load_family(folder, pid, progress_for_terminal(), error) : NULL;
    free(folder);
    return profile;
}

static struct profile *load(const char *folder, const thread_list *pids, struct error *error)
{
    if (pids->count + (folder != NULL) != 1)
        error_set_usage(error, "snapshot needs one -p PID, or the folder of a recording");
    else if (!folder)
        return load_process(pids->items[0], error);
    else if (!folder_is_recording(folder))
        error_set(error, "%s is not the folder of a recording", folder);
    else
        return folder_load(folder, progress_for_terminal(), error);
    return NULL;
}

static int run_command(const struct arguments *arguments, struct error *error)
{
    thread_list pids = { 0 };
    const char *output = arguments_text(arguments, "output", DEFAULT_PROFILE_PATH);
    struct profile *profile = arguments_pids(arguments, &pids, error)
                                  ? load(arguments_operand(arguments, 0, NULL), &pids, error)
                                  : NULL;
    bool is_saved = profile && store_save(profile, output, error);
    if (is_saved && !arguments_has(arguments, "output"))
        command_say("saved %s; see chiri report", output);
    profile_free(profile);
    VECTOR_FREE(&pids);
    return is_saved ? EXIT_OK : command_failed(error);
}

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Save a recording that is still going on",
    .usage = "[-o FILE] (-p PID | FOLDER)",
    .description =
        "Saves what has been recorded so far, and lets the recording go on. The process was "
        "started "
        "by chiri record, or is recording by the gem or the C API; no privileges are needed. Under "
        "--every, that is the open window. FOLDER is a recording's temporary folder, which a "
        "recorded "
        "program finds in CHIRI_RECORDING.",
    .options = { options },
    .examples =
        "chiri snapshot -p 1234\n"
        "chiri record -- sh -c 'make; chiri snapshot -o make.chiri $CHIRI_RECORDING; make check'",
    .most_operands = 1,
    .run = run_command,
};
