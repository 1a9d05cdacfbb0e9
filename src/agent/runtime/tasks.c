#include "agent/runtime/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/runtime/lines.h"
#include "agent/runtime/sandbox.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

#define TASKS_FOLDER "/proc/self/task"

struct listing {
    bool (*visit)(uint32_t tid, void *context);
    void *context;
    uint32_t caller_tid;
    bool is_read;
};

static void list_tasks(void *state)
{
    struct listing *listing = state;
    long folder =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, TASKS_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    listing->is_read = true;
    uint32_t helper_tid = SYSTEM_CALL(SYS_gettid);
    _Alignas(struct dirent64) char entries[512] = "";
    bool wants_more = true;
    for (long size;
         wants_more && (size = SYSTEM_CALL(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long offset = 0; wants_more && offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            uint64_t tid;
            lines_parse_number(entry->d_name, 10, &tid);
            if (tid && tid != helper_tid && tid != listing->caller_tid)
                wants_more = listing->visit(tid, listing->context);
            offset += entry->d_reclen;
        }
    }
    SYSTEM_CALL(SYS_close, folder);
}

bool tasks_visit_others(bool (*visit)(uint32_t tid, void *context), void *context)
{
    struct listing listing = { visit, context, SYSTEM_CALL(SYS_gettid) };
    if (sandbox_allows(SANDBOX_TASK_LIST))
        private_files_run(list_tasks, &listing);
    return listing.is_read;
}

int64_t tasks_count(void)
{
    enum { LINKS_OF_EMPTY_FOLDER = 2 };
    struct stat status = { .st_nlink = LINKS_OF_EMPTY_FOLDER };
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, TASKS_FOLDER, &status, 0);
    return (int64_t)status.st_nlink - LINKS_OF_EMPTY_FOLDER;
}
