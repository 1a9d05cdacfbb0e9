#include "tool/sources/record.h"

#include <string.h>

#include "common/base/command_line.h"
#include "tool/decode/finalize.h"
#include "tool/decode/folder.h"
#include "tool/model/builder.h"
#include "tool/sources/agent/preload.h"
#include "tool/sources/callgrind/source.h"
#include "tool/sources/kernel/source.h"
#include "tool/sources/server.h"
#include "tool/store/store.h"
#include "tool/util/file.h"

static bool create_recording(struct run *run, struct error *error)
{
    char *output = file_absolute_path(run->output);
    int failure;
    run->recording = recording_create(&run->settings, output, run->folder, &failure);
    free(output);
    if (!run->recording)
        return error_set(
            error,
            "cannot make a folder for the samples in any temporary folder, nor beside %s: %s; "
            "set TMPDIR to a folder with free space",
            run->output, strerror(failure));
    run->plan = *run->recording;
    command_line_from_words(run->plan.command, run->words);
    run_save_plan(run);
    return true;
}

/* The first that claims a run gets it. */
static const struct recorder *const sources[] = { &callgrind_source, &kernel_source,
                                                  &agent_source };

static const struct recorder *choose_source(const struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (sources[i]->claims(run))
            return sources[i];
    }
    return NULL;
}

static bool save(struct run *run, struct error *error)
{
    /* Processes that are still running can write to the shared one. */
    struct recording recording = *run->recording;
    recording_apply_plan(&recording, &run->plan);
    if (finalize_folder(run->folder, &recording, run->profile, run->progress, error) &&
        store_save(run->profile, run->output, error))
        return true;
    struct error cause = *error;
    return error_set(error, "%s\nThe samples are kept: chiri report %s", cause.message,
                     run->folder);
}

bool run_record(struct run *run, struct error *error)
{
    run->status = -1;
    if ((run->words && !program_find(run->words[0], &run->program, &run->status, error)) ||
        !file_check_writable(run->output, error))
        return false;
    const struct recorder *source = choose_source(run);
    if (!source)
        return error_set_usage(error,
                               "these options cannot be used together; see chiri record --help");
    if (!create_recording(run, error))
        return false;
    environment_inherit(&run->environment);
    run->profile = builder_create();

    struct server *server = server_start(run);
    bool is_recorded = source->record(run, error);
    recording_stop(run->recording);
    /* Past a limit on file size, fail with a message. Only now: the program would inherit this. */
    signal(SIGXFSZ, SIG_IGN);
    server_finish(server, run);
    if (is_recorded && !save(run, error))
        return false;
    folder_remove(run->folder);
    return is_recorded;
}

void run_free(struct run *run)
{
    if (run->recording)
        recording_leave(run->recording);
    environment_free(&run->environment);
    program_free(&run->program);
    VECTOR_FREE(&run->pids);
    profile_free(run->profile);
}
