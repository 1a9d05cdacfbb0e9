#include "agent/runtime/adopt.h"

#include <dirent.h>
#include <fcntl.h>

#include "agent/runtime/lines.h"
#include "agent/runtime/session.h"
#include "agent/runtime/timer.h"
#include "common/base/system_call.h"

enum { MAX_ADOPTED_THREADS = 16384 };

static int timers[MAX_ADOPTED_THREADS];
static size_t timer_count;

static void invite(uint32_t tid)
{
    int id = timer_count < MAX_ADOPTED_THREADS ? timer_start(tid, SIGNAL_TO_JOIN, false) : -1;
    if (id >= 0)
        timers[timer_count++] = id;
    else
        spool_count(session->spool, COUNTER_LOST_THREADS, 1);
}

void adopt_other_threads(void)
{
    long directory =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return;
    uint32_t own_tid = SYSTEM_CALL(SYS_gettid);
    _Alignas(struct dirent64) char entries[512] = "";
    for (long size; (size = SYSTEM_CALL(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (long offset = 0; offset < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + offset);
            uint64_t tid;
            lines_parse_number(entry->d_name, 10, &tid);
            if (tid && tid != own_tid)
                invite(tid);
            offset += entry->d_reclen;
        }
    }
    SYSTEM_CALL(SYS_close, directory);
}

void adopt_cancel(void)
{
    while (timer_count > 0)
        timer_stop(timers[--timer_count]);
}

void adopt_forget(void)
{
    timer_count = 0;
}
