#include "tool/decode/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/spool/recording.h"
#include "tool/decode/finalize.h"
#include "tool/decode/spool_files.h"
#include "tool/model/builder.h"
#include "tool/store/store.h"
#include "tool/util/file.h"

/* A process that outlives the program may be making a spool just then. */
enum { REMOVAL_ATTEMPTS = 3 };

static void empty(const char *folder)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));)
        unlinkat(dirfd(directory), entry->d_name, 0);
    closedir(directory);
}

void folder_remove(const char *folder)
{
    for (int attempt = 0; attempt < REMOVAL_ATTEMPTS; attempt++) {
        empty(folder);
        if (rmdir(folder) == 0)
            return;
    }
}

bool folder_is_recording(const char *path)
{
    int descriptor = spool_files_open_recording(path);
    return descriptor >= 0 && close(descriptor) == 0;
}

/* Sets `has_recorder`, unless that is NULL. */
static bool read_recording(const char *folder, struct recording *recording, bool *has_recorder)
{
    int descriptor = spool_files_open_recording(folder);
    if (descriptor < 0)
        return false;
    struct flock lock = { .l_type = F_WRLCK, .l_start = RECORDING_LOCK_RECORDER, .l_len = 1 };
    if (has_recorder)
        *has_recorder = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    bool is_whole = read(descriptor, recording, sizeof *recording) == sizeof *recording;
    close(descriptor);
    recording->output[sizeof recording->output - 1] =
        recording->command[sizeof recording->command - 1] = '\0';
    return is_whole && memcmp(recording->magic, RECORDING_MAGIC, sizeof recording->magic) == 0 &&
           recording->version == RECORDING_VERSION;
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

static struct profile *load(const char *folder, struct recording *recording,
                            progress_function *progress, struct error *error)
{
    if (!read_recording(folder, recording, NULL)) {
        error_set(error,
                  "%s is damaged, or is a recording by another version of chiri, which alone can "
                  "finish it",
                  folder);
        return NULL;
    }
    struct profile *profile = builder_create();
    if (finalize_folder(folder, recording, profile, progress, error)) {
        if (is_copy(folder, recording))
            drop_local_contents(profile);
        return profile;
    }
    profile_free(profile);
    return NULL;
}

struct profile *folder_load(const char *folder, progress_function *progress, struct error *error)
{
    struct recording recording;
    return load(folder, &recording, progress, error);
}

bool folder_finish(const char *folder, const char *output, progress_function *progress,
                   struct error *error)
{
    int failure;
    struct recording *shared = recording_join(folder, &failure);
    if (shared) {
        recording_stop(shared);
        recording_leave(shared);
    }
    struct recording recording;
    struct profile *profile = load(folder, &recording, progress, error);
    bool is_saved = profile && store_save(profile, output ? output : recording.output, error);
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
    struct recording recording;
    bool has_recorder;
    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        read_recording(folder, &recording, &has_recorder) && !has_recorder &&
        strcmp(recording.output, search->output) == 0 &&
        recording.start_unix_ns > search->newest_unix_ns) {
        free(search->newest);
        search->newest = memory_copy_string(folder);
        search->newest_unix_ns = recording.start_unix_ns;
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
    char *absolute = file_absolute_path(output);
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
        stat(output, &status) != 0 ||
        status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec < search.newest_unix_ns;
    return search.newest;
}
