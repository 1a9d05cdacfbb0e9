#include "agent/runtime/adopt.h"

#include <dirent.h>
#include <fcntl.h>

#include "agent/runtime/lines.h"
#include "agent/runtime/session.h"
#include "agent/runtime/timer.h"
#include "common/base/clock.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

enum { MAX_ADOPTED_THREADS = 16384 };

static struct invitation {
    uint32_t tid;
    int timer;
    struct cpu_use use;
} * invitations; /* mapped by the first session that begins beside other threads */
static _Atomic size_t invitation_count;

static struct cpu_use read_use(uint32_t tid)
{
    return (struct cpu_use){ clock_read_ns(timer_thread_clock(tid, CPU_CLOCK_EXACT)),
                             clock_read_ns(timer_thread_clock(tid, CPU_CLOCK_TICKS)),
                             clock_read_ns(timer_thread_clock(tid, CPU_CLOCK_USER_TICKS)) };
}

/* A thread that joins before its invitation is listed has missed next to nothing. */
static void invite(uint32_t tid)
{
    size_t count = invitation_count;
    if (!invitations)
        invitations = system_map_zeroes(MAX_ADOPTED_THREADS * sizeof *invitations);
    int timer =
        invitations && count < MAX_ADOPTED_THREADS ? timer_start(tid, SIGNAL_TO_JOIN, false) : -1;
    if (timer < 0) {
        spool_count(session->spool, COUNTER_LOST_THREADS, 1);
        return;
    }
    invitations[count] = (struct invitation){ tid, timer, read_use(tid) };
    invitation_count = count + 1;
}

static void invite_all(void *caller_tid)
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
            if (tid && tid != own_tid && tid != *(const uint32_t *)caller_tid)
                invite(tid);
            offset += entry->d_reclen;
        }
    }
    SYSTEM_CALL(SYS_close, directory);
}

void adopt_other_threads(void)
{
    uint32_t tid = SYSTEM_CALL(SYS_gettid);
    private_files_run(invite_all, &tid);
}

struct cpu_use adopt_use_since_invitation(uint32_t tid)
{
    for (size_t i = invitation_count; i-- > 0;) {
        if (invitations[i].tid != tid)
            continue;
        struct cpu_use then = invitations[i].use;
        struct cpu_use now = read_use(tid);
        return (struct cpu_use){ now.exact_ns - then.exact_ns, now.ticks_ns - then.ticks_ns,
                                 now.user_ticks_ns - then.user_ticks_ns };
    }
    return (struct cpu_use){ 0 };
}

void adopt_cancel(void)
{
    while (invitation_count > 0)
        timer_stop(invitations[--invitation_count].timer);
}

void adopt_forget(void)
{
    invitation_count = 0;
}
