#include "tool/sources/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/command_line.h"
#include "tool/decode/finalize.h"
#include "tool/decode/folder.h"
#include "tool/model/builder.h"
#include "tool/sources/agent/host.h"
#include "tool/sources/agent/preload.h"
#include "tool/sources/callgrind/source.h"
#include "tool/sources/calls/source.h"
#include "tool/sources/kernel/source.h"
#include "tool/sources/server.h"
#include "tool/sources/wall/glance.h"
#include "tool/sources/wall/watcher.h"
#include "tool/sources/window_timer.h"
#include "tool/store/store.h"
#include "tool/util/file.h"

static bool has_output_folder(const struct run *run)
{
    return run->settings.window_ns && !run->windows.writes_no_files;
}

/* A service that was killed and is started again has left its open window behind. */
static void save_abandoned_windows(const struct run *run)
{
    bool is_saved = true;
    bool is_newer;
    for (char *folder; is_saved && (folder = folder_find_abandoned(run->output, &is_newer));
         free(folder)) {
        struct error error;
        is_saved = folder_finish(folder, run->output, NULL, &error);
        if (run->say)
            run->say("%s", is_saved ? "saved the open window of a recording that was not finished"
                                    : error.message);
    }
}

/* With its parents, as mkdir -p does. */
static bool make_folder(const char *path)
{
    char *parent = memory_copy_string(path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(parent, S_IRWXU);
    }
    free(parent);
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
}

static bool prepare_output(const struct run *run, struct error *error)
{
    if (!has_output_folder(run))
        return run->windows.writes_no_files || run->is_glance ||
               file_check_writable(run->output, error);
    struct stat status;
    if (!make_folder(run->output))
        return error_set(error, "cannot make the folder %s: %s; choose another place with -o",
                         run->output, strerror(errno));
    if (stat(run->output, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_set(error, "%s is not a folder; with --every, -o names one for the windows",
                         run->output);
    if (faccessat(AT_FDCWD, run->output, R_OK | W_OK | X_OK, AT_EACCESS) != 0)
        return error_set(error, "cannot write in %s: %s; choose another place with -o", run->output,
                         strerror(errno));
    save_abandoned_windows(run);
    return true;
}

static bool create_recording(struct run *run, struct error *error)
{
    char *output = has_output_folder(run) ? realpath(run->output, NULL) : NULL;
    output = output ? output : file_absolute_path(run->output);
    int failure;
    run->recording = recording_create(&run->settings, output, run->folder, &failure);
    free(output);
    if (!run->recording)
        return error_set(
            error,
            "cannot make a folder for the samples in any temporary folder, nor beside %s: %s; "
            "set TMPDIR to a folder with free space",
            run->output, strerror(failure));
    run->recording->first_pid = run->pids.count ? (uint32_t)run->pids.items[0] : 0;
    run->plan = *run->recording;
    command_line_from_words(run->plan.command, run->words);
    run_save_plan(run);
    return true;
}

/* Others take a recording without this lock for abandoned, and would finish it. On overlayfs a
 * mapping does not keep it, and a descriptor must. */
static int lock_recording(const char *folder)
{
    int descriptor = recording_open_file(folder, RECORDING_FILE, O_RDONLY);
    struct flock lock = { .l_type = F_RDLCK, .l_start = RECORDING_LOCK_RECORDER, .l_len = 1 };
    fcntl(descriptor, F_OFD_SETLK, &lock);
    return descriptor;
}

/* The first that claims a run gets it. */
static const struct recorder *const sources[] = { &glance_source, &host_source,   &callgrind_source,
                                                  &calls_source,  &kernel_source, &agent_source };

static const struct recorder *choose_source(const struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (sources[i]->claims(run))
            return sources[i];
    }
    return NULL;
}

static bool save_whole(struct run *run, struct error *error)
{
    /* Processes that are still running can write to the shared one. */
    struct recording recording = *run->recording;
    recording_apply_plan(&recording, &run->plan);
    return finalize_folder(run->folder, &recording, run->profile, run->progress, error) &&
           (run->is_glance || store_save(run->profile, run->output, error));
}

static bool save(struct run *run, struct window_timer *timer, struct error *error)
{
    if (run->progress)
        run->progress(NULL, 0, 0);
    if (timer ? window_timer_finish(timer, run->folder, run->profile, error)
              : save_whole(run, error))
        return true;
    struct error cause = *error;
    return error_set(error, "%s\nThe samples are kept: chiri report %s", cause.message,
                     run->folder);
}

bool run_record(struct run *run, struct error *error)
{
    run->status = -1;
    if ((run->words && !program_find(run->words[0], &run->program, &run->status, error)) ||
        !prepare_output(run, error))
        return false;
    const struct recorder *source = choose_source(run);
    if (!source)
        return error_set_usage(error,
                               "these options cannot be used together; see chiri record --help");
    if (!create_recording(run, error))
        return false;
    int lock = lock_recording(run->folder);
    environment_inherit(&run->environment);
    run->observer = run->settings.meters & METER_BIT(METER_WALL) ? &wall_watcher : NULL;
    run->profile = builder_create();

    struct server *server = server_start(run);
    run->windows.duration_ns = run->duration_ns;
    struct window_timer *timer = run->settings.window_ns
                                     ? window_timer_start(run->folder, run->recording, run->windows,
                                                          run->event != NULL, error)
                                     : NULL;
    bool is_recorded = (timer || !run->settings.window_ns) && source->record(run, error);
    if (run->observer)
        run->observer->end(run);
    recording_stop(run->recording);
    if (timer)
        window_timer_stop(timer);
    /* Past a limit on file size, fail with a message. Only now: the program would inherit this. */
    signal(SIGXFSZ, SIG_IGN);
    server_finish(server, run);
    bool is_saved = is_recorded && save(run, timer, error);
    window_timer_free(timer);
    if (is_saved || !is_recorded)
        folder_remove(run->folder);
    if (lock >= 0)
        close(lock);
    return is_saved;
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
