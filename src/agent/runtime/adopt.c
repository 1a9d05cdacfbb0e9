#include "agent/runtime/adopt.h"

#include "agent/runtime/session.h"
#include "agent/runtime/tasks.h"
#include "agent/runtime/timer.h"
#include "common/base/clock.h"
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
static bool invite(uint32_t tid, void *unused)
{
    (void)unused;
    size_t count = invitation_count;
    if (!invitations)
        invitations = system_map_zeroes(MAX_ADOPTED_THREADS * sizeof *invitations);
    int timer =
        invitations && count < MAX_ADOPTED_THREADS ? timer_start(tid, SIGNAL_TO_JOIN, false) : -1;
    if (timer < 0) {
        spool_count(session->spool, COUNTER_LOST_THREADS, 1);
        return true;
    }
    invitations[count] = (struct invitation){ tid, timer, read_use(tid) };
    invitation_count = count + 1;
    return true;
}

void adopt_other_threads(void)
{
    tasks_visit_others(invite, NULL);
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
