#include "tool/decode/recorded_process.h"

#include <string.h>

#include "common/spool/format.h"
#include "tool/decode/folder.h"
#include "tool/process/proc.h"
#include "tool/process/state.h"
#include "tool/util/file.h"

struct search {
    pid_t pid;
    char *folder;
    bool has_spool;
};

static bool is_going_on(const char *folder)
{
    struct recording recording;
    return folder_read_recording(folder, &recording, &(struct error){ 0 }) && !recording.is_stopped;
}

static char *reach(pid_t pid, const char *folder)
{
    char *path = proc_mount_namespace(pid) ? memory_format("/proc/%d/root%s", pid, folder) : NULL;
    if (path && is_going_on(path))
        return path;
    free(path);
    return is_going_on(folder) ? memory_copy_string(folder) : NULL;
}

/* A process that records a region of its own maps two recordings, and a spool of one of them. */
static void consider(void *context, const struct perf_mapping *mapping)
{
    struct search *search = context;
    const char *name = file_base_name(mapping->path);
    bool is_spool = strncmp(name, SPOOL_FILE_PREFIX, strlen(SPOOL_FILE_PREFIX)) == 0;
    bool is_recording =
        strcmp(name, RECORDING_FILE) == 0 || strcmp(name, RECORDING_FILE " (deleted)") == 0;
    if (search->has_spool || !(is_spool || (is_recording && !search->folder)))
        return;
    char *folder = file_folder(mapping->path);
    char *reached = reach(search->pid, folder);
    free(folder);
    if (reached) {
        free(search->folder);
        search->folder = reached;
        search->has_spool = is_spool;
    }
}

char *recorded_process_folder(pid_t pid, struct error *error)
{
    struct search search = { pid };
    proc_each_mapping(pid, consider, &search);
    if (search.folder)
        return search.folder;
    struct buffer maps = { 0 };
    if (!process_state_read(pid, &(struct process_state){ 0 }))
        error_set(error, "there is no running process %d; ps -e or pgrep NAME gives the id", pid);
    else if (!proc_read(pid, "maps", &maps))
        error_set(error, "process %d is not this user's to read; run chiri as its user, or as root",
                  pid);
    else
        error_set(error,
                  "process %d is not being recorded; start it with chiri record, or record it from "
                  "outside with chiri record -p %d",
                  pid, pid);
    buffer_free(&maps);
    return NULL;
}
