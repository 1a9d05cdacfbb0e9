/* Opens a process's perf map and jitdumps, if they can be trusted, and reports malformed entries.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/spool/jitdump.h"
#include "tool/decode/held_files.h"
#include "tool/decode/jit/jitdump_read.h"
#include "tool/decode/jit/process.h"
#include "tool/formats/limits.h"
#include "tool/model/builder.h"
#include "tool/util/units.h"

/* File times come from a coarse clock, and may be cut to seconds. */
#define CLOCK_SLACK_NS NS_PER_SECOND

static struct profile *profile_of(const struct jit_process *process)
{
    return process->image->finalize->profile;
}

static int open_file(const struct jit_process *process, const struct jit_file *file)
{
    int descriptor =
        held_files_open(process->image->finalize->folder, file->record.device, file->record.inode);
    return descriptor >= 0 ? descriptor
                           : open(file->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* A session that began later may well need what was written before it. */
static bool began_with_recording(const struct jit_process *process)
{
    while (process->parent)
        process = process->parent;
    return process->image->header.is_from_start;
}

/* Why the file must not be read, or NULL. Anybody may write to /tmp, and pids are reused. */
static const char *find_reason_to_skip(const struct jit_process *process, struct jit_file *file,
                                       const struct stat *status)
{
    file->is_left_behind =
        began_with_recording(process) &&
        status->st_mtim.tv_sec <
            (process->image->finalize->recording->start_unix_ns - CLOCK_SLACK_NS) / NS_PER_SECOND;
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file; remove it and record again";
    if (status->st_uid != file->record.user && status->st_uid != geteuid())
        return "it is owned by another user, and so is not trusted; have it removed and record "
               "again";
    if (file->is_left_behind)
        return "an earlier process with the same id left it behind; remove it";
    if ((size_t)status->st_size > LIMIT_FILE_BYTES)
        return "it is larger than 4 GiB; profile a shorter run";
    return NULL;
}

static void read_contents(int descriptor, size_t size, struct buffer *contents)
{
    char *bytes = buffer_reserve(contents, size);
    size_t done = 0;
    for (ssize_t count;
         done < size && (count = pread(descriptor, bytes + done, size - done, (off_t)done)) > 0;)
        done += count;
    buffer_resize(contents, done);
}

static bool load(struct jit_process *process, struct jit_file *file)
{
    int descriptor = open_file(process, file);
    struct stat status;
    const char *reason;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0)
        reason = find_reason_to_skip(process, file, &status);
    else if (errno == ENOENT && !file->record.inode)
        return false;
    else
        reason = errno == ENOENT  ? "it is gone; keep it until the profile is saved"
                 : errno == ELOOP ? "it is a symbolic link, and so is not trusted; remove it"
                                  : "it cannot be opened; make it readable";
    if (reason)
        builder_note(profile_of(process), NOTE_WARNING, "%s names no generated code: %s",
                     file->path, reason);
    else
        read_contents(descriptor, status.st_size, &file->contents);
    if (descriptor >= 0)
        close(descriptor);
    return !reason;
}

static void note_flaws(const struct jit_process *process, const struct jit_file *file,
                       struct jit_flaws flaws, const char *place)
{
    if (flaws.count > 0)
        builder_note(profile_of(process), NOTE_WARNING,
                     "skipped %s malformed or half-written %s of %s, the first at %s %s, so some "
                     "generated code may lack names; have the JIT write and flush whole entries",
                     units_count((int64_t)flaws.count).text, flaws.count == 1 ? "entry" : "entries",
                     file->path, place, units_count((int64_t)flaws.first).text);
}

static void read_map(struct jit_process *process, struct jit_file *file)
{
    if (!load(process, file))
        return;
    note_flaws(process, file,
               perf_map_read(buffer_string(&file->contents), file->contents.size,
                             &process->map_growth, &process->symbols[JIT_FROM_MAP]),
               "line");
    buffer_free(&file->contents);
    const perf_map_growth *growth = &process->map_growth;
    if (growth->count > 0 && growth->items[growth->count - 1].rewrites > 0)
        builder_note(
            profile_of(process), NOTE_WARNING,
            "%s was begun anew while generated code ran, so earlier samples may have later "
            "names or none; have the JIT only append to it",
            file->path);
}

static void read_dump(struct jit_process *process, struct jit_file *file)
{
    if (!load(process, file) || file->contents.size == 0)
        return;
    const struct recording *recording = process->image->finalize->recording;
    int64_t now_ns = clock_now_ns();
    struct jitdump_setting setting = {
        .pid = file->record.pid,
        .is_forked = process->parent != NULL,
        .possible_times = { began_with_recording(process) ? recording->start_ns : 1, now_ns },
        .unix_offset_ns = (int64_t)((uint64_t)recording->start_unix_ns - recording->start_ns),
        .ticks = file->record.ticks,
        .ticks_ns = file->record.time_ns,
        .ns_per_tick = ((double)now_ns - (double)file->record.time_ns) /
                       ((double)(jitdump_read_ticks() - file->record.ticks) + 1),
    };
    struct jit_flaws flaws = { 0 };
    if (!jitdump_read(cursor_over(file->contents.bytes, file->contents.size), &setting,
                      &process->symbols[JIT_FROM_DUMP], &flaws))
        builder_note(profile_of(process), NOTE_WARNING,
                     "%s names no generated code: its header is malformed or half-written; have "
                     "the JIT write a jitdump of version 1 in this machine's byte order",
                     file->path);
    note_flaws(process, file, flaws, "byte");
}

void jit_files_read(struct jit_process *process)
{
    if (process->has_read_files)
        return;
    process->has_read_files = true;
    struct jit_file *map = NULL;
    VECTOR_EACH(&process->files, file) {
        if (file->record.kind == JIT_FILE_DUMP)
            read_dump(process, file);
        else if (!map || file->record.time_ns > map->record.time_ns)
            map = file;
    }
    /* A map may have been written after the agent's last look. */
    struct jit_file usual = {
        .record.user = geteuid(),
        .path = memory_format("/tmp/perf-%u.map", process->image->header.pid),
    };
    read_map(process, map ? map : &usual);
    free(usual.path);
}
