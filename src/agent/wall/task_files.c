#include "agent/wall/task_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/export.h"
#include "agent/runtime/lines.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/session.h"
#include "agent/runtime/tasks.h"
#include "common/base/hash.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/base/text.h"

enum { PATH_BYTES = 64 };

static THREAD_LOCAL struct kept_task_files *kept_files;
static _Atomic bool is_refused; /* until there is a new watcher */

struct reading {
    uint32_t tid;
    enum task_file file;
    struct lines lines;
};

void task_files_keep(struct kept_task_files *kept)
{
    *kept = (struct kept_task_files){ 0 };
    kept_files = kept;
    is_refused = false;
}

static void make_path(char path[PATH_BYTES], uint32_t tid, const char *name)
{
    struct text text = text_over(path, PATH_BYTES);
    text_add(&text, "/proc/self/task/");
    text_add_number(&text, tid, 10);
    text_add(&text, "/");
    text_add(&text, name);
}

static void drop(struct kept_task_file *slot)
{
    if (slot->tid)
        SYSTEM_CALL(SYS_close, slot->descriptor);
    slot->tid = 0;
}

static void drop_all(void)
{
    for (size_t i = 0; kept_files && i < COUNT_OF(kept_files->slots); i++) {
        for (size_t file = 0; file < TASK_FILE_COUNT; file++)
            drop(&kept_files->slots[i][file]);
    }
}

static int ask_recorder(const struct reading *reading)
{
    if (is_refused || !session->recording->has_recorder)
        return -EACCES;
    int result =
        recorder_ask(session_folder(), RECORDER_OPEN_TASK_FILE + reading->file, reading->tid);
    if (result < 0 && result != -ENOENT && result != -EMFILE && result != -EAGAIN &&
        result != -ETIMEDOUT)
        is_refused = true;
    return result;
}

/* False also when its thread has ended, and so the number may be another's by now. */
static bool read_kept(const struct kept_task_file *slot, const struct reading *reading)
{
    return slot->tid == reading->tid &&
           SYSTEM_CALL(SYS_lseek, slot->descriptor, 0, SEEK_SET) == 0 &&
           lines_read_descriptor(slot->descriptor, &reading->lines);
}

static void read_file(void *state)
{
    const struct reading *reading = state;
    struct kept_task_file *slot =
        kept_files && sandbox_allows(SANDBOX_SEEK)
            ? &kept_files->slots[reading->tid % COUNT_OF(kept_files->slots)][reading->file]
            : NULL;
    if (slot && read_kept(slot, reading))
        return;
    char path[PATH_BYTES];
    make_path(path, reading->tid, recorder_task_file_name(reading->file));
    int descriptor = (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    bool is_given = descriptor == -EACCES || (descriptor == -ENOENT && tasks_count() <= 0);
    if (is_given)
        descriptor = ask_recorder(reading);
    if (descriptor == -EMFILE)
        drop_all();
    if (descriptor < 0)
        return;
    lines_read_descriptor(descriptor, &reading->lines);
    if (slot && is_given && (uint64_t)descriptor < system_soft_limit(RLIMIT_NOFILE) / 2) {
        drop(slot);
        *slot = (struct kept_task_file){ reading->tid, descriptor };
    } else {
        SYSTEM_CALL(SYS_close, descriptor);
    }
}

void task_files_read(uint32_t tid, enum task_file file, char *buffer, size_t buffer_size,
                     bool (*visit)(const char *line, void *context), void *context)
{
    struct reading reading = { tid, file, { NULL, buffer_size, visit, context } };
    reading.lines.buffer = buffer;
    private_files_run(read_file, &reading);
}

uint64_t task_files_root(uint32_t tid)
{
    char path[PATH_BYTES];
    make_path(path, tid, "root");
    struct stat status = { 0 };
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, &status, 0);
    return hash_word(hash_word(status.st_dev) ^ status.st_ino);
}
