#include "tool/sources/callgrind/source.h"
#include "common/base/clock.h"
#include "tool/process/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tool/model/builder.h"
#include "tool/sources/callgrind/dumps.h"
#include "tool/sources/callgrind/log.h"
#include "tool/sources/callgrind/workspace.h"
#include "tool/sources/launch/run.h"
#include "tool/util/file.h"
#include "tool/util/units.h"

/* Callgrind writes "dump.PID" when a process ends, and "dump.PID.N" before that. */
#define DUMP_PREFIX "dump."
#define KEPT_PREFIX "kept."
#define LOG_PREFIX "log."

enum { WATCH_MS = 10 };

static const struct mode instructions_mode = {
    .name = "instructions",
    .meter = METER_INSTRUCTIONS,
    .metrics = {
        [METRIC_INSTRUCTIONS] = { "instructions", UNIT_COUNT, METRIC_EXACT, METRIC_EXACT },
        [METRIC_CALLS] = { "calls", UNIT_COUNT, METRIC_EXACT | METRIC_COUNTS_CALLS,
                           METRIC_EXACT | METRIC_COUNTS_CALLS },
    },
};
REGISTRY_ADD(chiri_modes, instructions_mode);

static const char *const valgrind_words[] = {
    "valgrind",
    "--tool=callgrind",
    "--command-line-only=yes",
    "--quiet",
    "--vgdb=no",
    "--trace-children=yes",
    "--dump-instr=yes",
    "--demangle=no",
    "--separate-recs=1",
    /* A child starts with a copy of its parent's counts, and exec discards them. A dump just before
     * saves and clears them: those of all threads only because threads are not counted apart. */
    "--dump-before=fork",
    "--dump-before=_Fork",
    "--dump-before=vfork",
    "--dump-before=posix_spawn*",
    "--dump-before=execve",
};

static struct workspace workspace;

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* After an exec, callgrind numbers its dumps from 1 again. It takes far longer to start than this
 * takes to come round, and a file that is being written does not mind a new name. */
static void keep_dumps(const char *folder, unsigned *kept_count)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (!has_prefix(entry->d_name, DUMP_PREFIX) ||
            !strchr(entry->d_name + strlen(DUMP_PREFIX), '.')) {
            if (!has_prefix(entry->d_name, KEPT_PREFIX))
                workspace_share_file(&workspace, dirfd(directory), entry->d_name);
            continue;
        }
        char *name = memory_format(KEPT_PREFIX "%u", ++*kept_count);
        renameat(dirfd(directory), entry->d_name, dirfd(directory), name);
        free(name);
    }
    closedir(directory);
}

static bool has_contents(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

/* Each process has a log from its start, and a last dump only if it ended in good order. */
static bool has_ended(const char *folder, const char *log_name)
{
    char *path = memory_format("%s/" DUMP_PREFIX "%s", folder, log_name + strlen(LOG_PREFIX));
    bool is_dumped = has_contents(path);
    free(path);
    return is_dumped;
}

/* The kernel keeps Valgrind's own command line for a process, which ends with the program's. */
static bool runs_command(pid_t pid, char *const *words)
{
    struct buffer wanted = { 0 };
    struct buffer line = { 0 };
    for (; *words; words++)
        buffer_add(&wanted, *words, strlen(*words) + 1);
    bool is_same = proc_read(pid, "cmdline", &line) && line.size >= wanted.size &&
                   wanted.size > 0 &&
                   memcmp(line.bytes + line.size - wanted.size, wanted.bytes, wanted.size) == 0;
    buffer_free(&wanted);
    buffer_free(&line);
    return is_same;
}

/* A fork that has yet to run has no log, but holds its parent's. The kernel refuses a lease on a
 * file that is open. One that is broken sends a signal, so that is one which is ignored. */
static bool is_any_log_open(DIR *directory)
{
    bool is_open = false;
    for (struct dirent *entry; !is_open && (entry = readdir(directory));) {
        int log = has_prefix(entry->d_name, LOG_PREFIX)
                      ? openat(dirfd(directory), entry->d_name,
                               O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                      : -1;
        if (log < 0)
            continue;
        is_open = fcntl(log, F_SETSIG, SIGURG) == 0 && fcntl(log, F_SETLEASE, F_WRLCK) != 0 &&
                  errno == EAGAIN;
        close(log);
    }
    rewinddir(directory);
    return is_open;
}

static bool find_descendants(void *context, pid_t program, descendant_list *found)
{
    const struct run *run = context;
    DIR *directory = opendir(workspace.folder);
    if (!directory)
        return false;
    bool has_others = is_any_log_open(directory);
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (!has_prefix(entry->d_name, LOG_PREFIX) || has_ended(workspace.folder, entry->d_name))
            continue;
        pid_t pid = (pid_t)strtol(entry->d_name + strlen(LOG_PREFIX), NULL, 10);
        if (pid != program)
            VECTOR_PUSH(found,
                        (struct descendant){ pid, runs_command(pid, run->words), clock_now_ns() });
    }
    closedir(directory);
    return has_others || found->count > 0;
}

static bool run_valgrind(struct run *run, const char *valgrind, pid_t *pid, struct error *error)
{
    char *files[] = { workspace_option(&workspace, "callgrind-out-file", DUMP_PREFIX),
                      workspace_option(&workspace, "log-file", LOG_PREFIX) };
    VECTOR(char *) words = { 0 };
    for (size_t i = 0; i < COUNT_OF(valgrind_words); i++)
        VECTOR_PUSH(&words, (char *)valgrind_words[i]);
    VECTOR_PUSH(&words, files[0]);
    VECTOR_PUSH(&words, files[1]);
    VECTOR_PUSH(&words, "--");
    for (char *const *word = run->words; *word; word++)
        VECTOR_PUSH(&words, *word);
    VECTOR_PUSH(&words, NULL);
    /* Valgrind would wait for a silent server for minutes. chiri asks them itself, later. */
    if (environment_get(&run->environment, "DEBUGINFOD_URLS"))
        environment_set(&run->environment, "DEBUGINFOD_URLS", "");
    struct launch launch;
    bool has_run = run_prepare_launch(run, &launch, valgrind, words.items, error);
    if (has_run) {
        launch.survivors.finder = (struct descendant_finder){ find_descendants, run };
        has_run = launch_release(&launch, error);
        for (unsigned kept_count = 0; has_run && !launch_poll(&launch, WATCH_MS);)
            keep_dumps(workspace.folder, &kept_count);
        *pid = launch.pid;
        run_close_launch(run, &launch);
    }
    VECTOR_FREE(&words);
    free(files[0]);
    free(files[1]);
    return has_run;
}

/* Warns if Valgrind itself ended the process. Returns whether its counts are missing for a reason
 * that the log does not give. */
static bool read_log(struct run *run, const char *path, const char *name)
{
    struct buffer log = { 0 };
    valgrind_log_explain(path, &log);
    const char *said = buffer_string(&log);
    const char *pid = name + strlen(LOG_PREFIX);
    bool is_dumped = has_ended(workspace.folder, name);
    bool has_failed = !is_dumped && strcasestr(said, "valgrind");
    if (has_failed)
        builder_note(run->profile, NOTE_WARNING,
                     "valgrind failed in process %s, whose counts are missing; try a newer "
                     "valgrind, or -m cpu. It said:%s",
                     pid, said);
    else if (strstr(said, "Illegal opcode"))
        builder_note(run->profile, NOTE_WARNING,
                     "process %s ended at an instruction that valgrind does not run; if it runs "
                     "without valgrind, build it without -march=native or AVX-512, or use -m cpu. "
                     "Valgrind said:%s",
                     pid, said);
    buffer_free(&log);
    return !is_dumped && !has_failed;
}

static const char *user_hint(void)
{
    return geteuid() != 0 || workspace.is_shared
               ? ""
               : ". Nor can it write them after a change of user, unless the sysctls "
                 "fs.protected_symlinks and fs.protected_hardlinks are on; or run chiri as that "
                 "user";
}

static void read_dumps(struct run *run, struct profile *counts)
{
    struct dirent **entries = NULL;
    int count = scandir(workspace.folder, &entries, NULL, versionsort);
    size_t unfinished = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = memory_format("%s/%s", workspace.folder, name);
        struct error cause;
        if (run->progress)
            run->progress("reading counts", i, count);
        if (has_prefix(name, LOG_PREFIX))
            unfinished += read_log(run, path, name);
        else if ((has_prefix(name, DUMP_PREFIX) || has_prefix(name, KEPT_PREFIX)) &&
                 has_contents(path) && !instructions_read_dump(path, counts, &cause))
            builder_note(counts, NOTE_WARNING, "some counts are missing: %s", cause.message);
        free(path);
        free(entries[i]);
    }
    free(entries);
    if (unfinished)
        builder_note(
            run->profile, NOTE_WARNING,
            "counts are missing for %zu of the processes: callgrind writes them when a "
            "process ends, unless SIGKILL ends it; have the program wait for its children%s",
            unfinished, user_hint());
}

static bool explain_no_counts(const struct run *run, pid_t pid, struct error *error)
{
    struct buffer log = { 0 };
    char *path = memory_format("%s/" LOG_PREFIX "%d", workspace.folder, pid);
    valgrind_log_explain(path, &log);
    free(path);
    if (run->status == STATUS_SIGNAL_BASE + SIGKILL)
        error_set(error,
                  "SIGKILL ended the program before callgrind could write its counts; let it "
                  "end by itself, or with another signal");
    else
        error_set(error, "valgrind counted nothing; try a newer valgrind, or -m cpu%s%s%s",
                  user_hint(), log.size ? ". It said:" : "", buffer_string(&log));
    buffer_free(&log);
    return false;
}

static bool collect(struct run *run, pid_t pid, struct error *error)
{
    struct profile *counts = builder_create();
    read_dumps(run, counts);
    bool has_counts = counts->samples.count > 0 || explain_no_counts(run, pid, error);
    for (const struct mode_metric *metric = instructions_mode.metrics; metric->name; metric++)
        builder_metric(run->profile, metric->name, metric->unit, metric->flags);
    instructions_add_counts(counts, run->profile);
    profile_free(counts);
    if (run->progress)
        run->progress(NULL, 0, 0);
    return has_counts;
}

static bool record(struct run *run, struct error *error)
{
    if (!run->words)
        return error_set_usage(error, "-m instructions must start the program itself, so it cannot "
                                      "attach; give a command, or use -m cpu with -p");
    if (run->event || run->settings.source != SOURCE_AUTO)
        return error_set_usage(error, "-m instructions counts and does not sample, so it takes "
                                      "neither -e nor --source; leave them out");
    struct program valgrind = { 0 };
    int status;
    pid_t pid = 0;
    bool is_recorded =
        program_find("valgrind", &valgrind, &status, error) ||
        error_set(error, "-m instructions needs valgrind, which is not on PATH; install the "
                         "package valgrind, or use -m cpu");
    if (is_recorded) {
        workspace_open(&workspace, run, valgrind.path);
        is_recorded = run_valgrind(run, valgrind.path, &pid, error) && collect(run, pid, error);
        workspace_close(&workspace);
    }
    program_free(&valgrind);
    return is_recorded;
}

static bool claims(const struct run *run)
{
    return run->settings.meters & METER_BIT(METER_INSTRUCTIONS);
}

const struct recorder callgrind_source = { .claims = claims, .record = record };
