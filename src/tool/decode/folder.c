#include "tool/decode/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/spool/recording.h"
#include "tool/decode/finalize.h"
#include "tool/decode/spool_files.h"
#include "tool/decode/window_cutter.h"
#include "tool/model/builder.h"
#include "tool/process/proc.h"
#include "tool/store/store.h"
#include "tool/util/file.h"
#include "tool/util/word_map.h"

/* A process that outlives the program may be making a spool just then. */
enum { REMOVAL_ATTEMPTS = 3 };

/* Where a folder has been deleted, anyone may have put a link. */
static void remove_tree(int parent, const char *name, int depth)
{
    for (int attempt = 0; attempt < REMOVAL_ATTEMPTS; attempt++) {
        int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        DIR *directory = descriptor < 0 ? NULL : fdopendir(descriptor);
        if (!directory)
            return;
        for (struct dirent *entry; (entry = readdir(directory));) {
            if (unlinkat(descriptor, entry->d_name, 0) != 0 && depth > 0 && entry->d_name[0] != '.')
                remove_tree(descriptor, entry->d_name, depth - 1);
        }
        closedir(directory);
        if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
            return;
    }
}

void folder_remove_counts(const char *folder)
{
    remove_tree(AT_FDCWD, folder, 1);
}

void folder_remove(const char *folder)
{
    char *link = memory_format("%s/" FOLDER_COUNTS_LINK, folder);
    char counts[PATH_MAX] = "";
    struct stat status;
    if (lstat(link, &status) == 0 && status.st_uid == geteuid() &&
        readlink(link, counts, sizeof counts - 1) > 0 &&
        strncmp(file_base_name(counts), FOLDER_COUNTS_PREFIX, strlen(FOLDER_COUNTS_PREFIX)) == 0)
        folder_remove_counts(counts);
    free(link);
    remove_tree(AT_FDCWD, folder, 0);
}

bool folder_is_recording(const char *path)
{
    int descriptor = spool_files_open_recording(path);
    return descriptor >= 0 && close(descriptor) == 0;
}

struct mapping_search {
    char *path_end;
    bool is_found;
};

static void match_mapping(void *context, const struct perf_mapping *mapping)
{
    struct mapping_search *search = context;
    search->is_found |= strstr(mapping->path, search->path_end) != NULL;
}

enum { MOST_LISTINGS = 8 }; /* other programs may never stop forking */

/* Returns whether there were any. */
static bool search_new_processes(DIR *processes, struct word_map *seen,
                                 struct mapping_search *search)
{
    size_t count = seen->entries.count;
    rewinddir(processes);
    for (struct dirent *entry; !search->is_found && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && (*word_map_at(seen, (uint32_t)pid))++ == 0)
            proc_each_mapping(pid, match_mapping, search);
    }
    return seen->entries.count > count;
}

bool folder_is_mapped_without_lock(const char *folder)
{
    struct statfs system;
    DIR *processes = statfs(folder, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC
                         ? opendir("/proc")
                         : NULL;
    if (!processes)
        return false;
    struct mapping_search search = { memory_format("/%s/" RECORDING_FILE, file_base_name(folder)) };
    /* A process may fork and end between the listing and its turn. The next one has its child. */
    struct word_map seen = { 0 };
    for (int round = 0; round < MOST_LISTINGS && !search.is_found; round++) {
        if (!search_new_processes(processes, &seen, &search))
            break;
    }
    word_map_free(&seen);
    closedir(processes);
    free(search.path_end);
    return search.is_found;
}

struct found {
    struct recording recording; /* the shared file's counters, with the plan */
    bool is_locked;
    bool is_own; /* this user wrote the plan */
};

static bool read_recording(const char *folder, struct found *found)
{
    *found = (struct found){ 0 };
    struct recording plan;
    struct stat status;
    int descriptor = spool_files_open_plan(folder);
    if (descriptor < 0)
        return false;
    found->is_own = fstat(descriptor, &status) == 0 && status.st_uid == geteuid();
    bool is_whole = read(descriptor, &plan, sizeof plan) == sizeof plan;
    close(descriptor);
    if (!is_whole || memcmp(plan.magic, RECORDING_MAGIC, sizeof plan.magic) != 0 ||
        plan.version != RECORDING_VERSION || (descriptor = spool_files_open_recording(folder)) < 0)
        return false;
    struct flock lock = { .l_type = F_WRLCK, .l_start = RECORDING_LOCK_RECORDER, .l_len = 1 };
    found->is_locked = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    is_whole = read(descriptor, &found->recording, sizeof plan) == sizeof plan;
    close(descriptor);
    plan.output[sizeof plan.output - 1] = plan.command[sizeof plan.command - 1] = '\0';
    recording_apply_plan(&found->recording, &plan);
    return is_whole;
}

/* Whether the folder came into being at another time than its recording began. */
static bool is_copy(const char *folder, const struct recording *recording)
{
    enum { SLACK_SECONDS = 60 };
    struct statx status;
    return statx(AT_FDCWD, folder, 0, STATX_BTIME, &status) == 0 &&
           (status.stx_mask & STATX_BTIME) &&
           llabs(status.stx_btime.tv_sec - recording->start_unix_ns / NS_PER_SECOND) >
               SLACK_SECONDS;
}

/* A copy may be someone else's, and name any file. Decoding has read those files: their contents,
 * hashes and build ids must not seem to be what the recording knew. */
static void drop_local_contents(struct profile *profile)
{
    profile->sources.count = 0;
    size_t kept = 0;
    VECTOR_EACH(&profile->code, code) {
        if (profile->functions.items[code->function].kind != FUNCTION_NATIVE)
            profile->code.items[kept++] = *code;
    }
    profile->code.count = kept;
    VECTOR_EACH(&profile->modules, module)
        module->build_id = 0;
}

static bool read_or_explain(const char *folder, struct found *found, struct error *error)
{
    return read_recording(folder, found) ||
           error_set(error,
                     "%s is damaged, or is a recording by another version of chiri, which alone "
                     "can finish it",
                     folder);
}

bool folder_read_recording(const char *folder, struct recording *recording, struct error *error)
{
    struct found found;
    bool is_read = read_or_explain(folder, &found, error);
    *recording = found.recording;
    return is_read;
}

/* NULL for a recording that is not cut into windows. */
static struct window_cutter *open_cutter(const char *folder, const struct recording *recording)
{
    return recording->settings.window_ns ? window_cutter_open(folder, recording) : NULL;
}

static struct profile *load(const char *folder, const struct recording *recording,
                            struct window_cutter *cutter, pid_t family, progress_function *progress,
                            struct error *error)
{
    struct profile *profile = builder_create();
    struct decoder *decoder = cutter ? window_cutter_decoder(cutter) : decoder_create();
    decoder_stream(decoder)->family = family;
    bool is_read = cutter ? window_cutter_read(cutter, folder, recording, true, profile, error)
                          : decoder_read(decoder, folder, recording, profile, progress, error);
    if (!cutter)
        decoder_free(decoder);
    if (is_read) {
        if (is_copy(folder, recording))
            drop_local_contents(profile);
        return profile;
    }
    profile_free(profile);
    return NULL;
}

struct profile *folder_load_family(const char *folder, pid_t pid, progress_function *progress,
                                   struct error *error)
{
    struct recording recording;
    if (!folder_read_recording(folder, &recording, error))
        return NULL;
    struct window_cutter *cutter = open_cutter(folder, &recording);
    struct profile *profile = load(folder, &recording, cutter, pid, progress, error);
    window_cutter_free(cutter);
    return profile;
}

struct profile *folder_load(const char *folder, progress_function *progress, struct error *error)
{
    return folder_load_family(folder, 0, progress, error);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool folder_finish(const char *folder, const char *output, progress_function *progress,
                   struct error *error)
{
    struct found found;
    if (!read_or_explain(folder, &found, error))
        return false;
    if (!output && (!found.is_own || is_copy(folder, &found.recording)))
        return error_set(error,
                         "%s is a copy or another user's recording, and may name any file as its "
                         "profile; choose one with -o FILE",
                         folder);
    int failure;
    struct recording *shared = recording_join(folder, &failure);
    if (shared) {
        recording_stop(shared);
        recording_leave(shared);
    }
    const struct recording *recording = &found.recording;
    struct window_cutter *cutter = open_cutter(folder, recording);
    struct profile *profile = load(folder, recording, cutter, 0, progress, error);
    bool is_window = cutter && (!output || is_folder(output));
    if (is_window && output)
        text_copy(found.recording.output, sizeof found.recording.output, output);
    char *window =
        profile && is_window ? window_cutter_save(cutter, recording, profile, error) : NULL;
    bool is_saved = window || (profile && !is_window &&
                               store_save(profile, output ? output : recording->output, error));
    free(window);
    window_cutter_free(cutter);
    if (is_saved)
        folder_remove(folder);
    profile_free(profile);
    return is_saved;
}

struct search {
    const char *output;
    char *newest;
    int64_t newest_unix_ns;
};

static void consider(struct search *search, char *folder)
{
    struct stat status;
    struct found found;
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        read_recording(folder, &found) && found.is_own && !found.is_locked &&
        strcmp(found.recording.output, search->output) == 0 &&
        found.recording.start_unix_ns > search->newest_unix_ns &&
        (found.recording.has_recorder || !folder_is_mapped_without_lock(folder))) {
        free(search->newest);
        search->newest = memory_copy_string(folder);
        search->newest_unix_ns = found.recording.start_unix_ns;
    }
}

static void search_place(struct search *search, const char *place)
{
    char prefix[32];
    struct text text = text_over(prefix, sizeof prefix);
    recording_add_prefix(&text, search->output);
    DIR *directory = opendir(place);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (strncmp(entry->d_name, prefix, text.size) == 0) {
            char *folder = memory_format("%s%s", place, entry->d_name);
            consider(search, folder);
            free(folder);
        }
    }
    closedir(directory);
}

char *folder_find_abandoned(const char *output, bool *is_newer)
{
    char *absolute = is_folder(output) ? realpath(output, NULL) : NULL;
    absolute = absolute ? absolute : file_absolute_path(output);
    struct search search = { .output = absolute };
    char place[PATH_MAX];
    for (size_t index = 0;; index++) {
        struct text text = text_over(place, sizeof place);
        if (!recording_place(index, absolute, &text))
            break;
        search_place(&search, place);
    }
    free(absolute);
    struct stat status;
    *is_newer =
        stat(output, &status) != 0 || S_ISDIR(status.st_mode) ||
        status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec < search.newest_unix_ns;
    return search.newest;
}
