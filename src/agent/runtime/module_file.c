#include "agent/runtime/module_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/runtime/session.h"
#include "common/base/hash.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/spool/recorder.h"

/* Closing a descriptor of O_PATH leaves the program's locks on the file alone. */
static void hand_over(void *path)
{
    long descriptor = SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
    if (descriptor >= 0) {
        recorder_hand_over(session_folder(), &session->recording->descriptors_in_flight,
                           RECORDER_HOLD_FILE, 0, (int)descriptor);
        SYSTEM_CALL(SYS_close, descriptor);
    }
}

/* Most processes of a recording have the same few files. */
static bool is_new(const struct module_record *record)
{
    uint64_t key =
        hash_combine(hash_combine(record->device, record->inode), (uint64_t)record->modified_ns);
    _Atomic uint64_t *slots = session->recording->handed_files;
    return atomic_exchange(&slots[key % RECORDING_HANDED_FILES], key) != key;
}

void module_file_hold(const char *path, uint64_t inode, struct module_record *record)
{
    struct stat status = { 0 };
    if (SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0 ||
        (inode && status.st_ino != inode)) {
        /* No file has this size, so none that comes to the path later is taken for this one. */
        record->file_size = -1;
        return;
    }
    record->file_size = status.st_size;
    record->modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    record->device = status.st_dev;
    record->inode = status.st_ino;
    if (session->epoch && session->recording->has_recorder && is_new(record))
        private_files_run(hand_over, (void *)path);
}
