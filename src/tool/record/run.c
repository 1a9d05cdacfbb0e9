#include "tool/record/run.h"

#include <string.h>

#include "tool/model/builder.h"
#include "tool/record/finalize/finalize.h"
#include "tool/record/folder.h"
#include "tool/store/store.h"
#include "tool/util/file.h"

static const char plain_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";

/* As it could be typed again. */
static void describe_command(char *const *words, struct recording *recording)
{
    struct text text = text_over(recording->command, sizeof recording->command - strlen("..."));
    for (char *const *word = words; word && *word; word++) {
        const char *quote = **word && !(*word)[strspn(*word, plain_characters)] ? "" : "'";
        text_add(&text, word == words ? "" : " ");
        text_add(&text, quote);
        for (const char *next = *word; *next && !text.is_cut; next++)
            text_add(&text, *next == '\'' ? "'\\''" : (char[]){ *next, '\0' });
        text_add(&text, quote);
    }
    text.capacity = sizeof recording->command;
    text_add(&text, text.is_cut ? "..." : "");
}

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
    describe_command(run->words, run->recording);
    return true;
}

static const struct runner *choose_runner(const struct run *run)
{
    const struct runner *best = NULL;
    REGISTRY_EACH(chiri_runners, row) {
        if ((!best || (*row)->rank > best->rank) && (*row)->claims(run))
            best = *row;
    }
    return best;
}

static bool save(struct run *run, struct error *error)
{
    if (finalize_folder(run->folder, run->recording, run->profile, run->progress, error) &&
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
    const struct runner *runner = choose_runner(run);
    if (!runner)
        return error_set_usage(error,
                               "these options cannot be used together; see chiri record --help");
    if (!create_recording(run, error))
        return false;
    environment_inherit(&run->environment);
    run->profile = builder_create();

    bool is_recorded = runner->record(run, error);
    recording_stop(run->recording);
    /* Past a limit on file size, fail with a message. Only now: the program would inherit this. */
    signal(SIGXFSZ, SIG_IGN);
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
    profile_free(run->profile);
}

bool run_prepare_launch(struct run *run, struct launch *launch, const char *path,
                        char *const *words, struct error *error)
{
    if (!launch_prepare(launch, path, words, run->environment.entries.items, error))
        return false;
    launch->duration_ns = run->duration_ns;
    launch->recording = run->recording;
    return true;
}

void run_close_launch(struct run *run, struct launch *launch)
{
    run->recording->outcome = launch->outcome;
    if (launch->outcome.is_known)
        run->status = launch->outcome.status;
    launch_close(launch);
}
