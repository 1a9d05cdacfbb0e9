#include "agent/runtime/adopt.h"

#include "agent/runtime/session.h"
#include "agent/runtime/tasks.h"
#include "agent/runtime/timer.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

enum { MAX_ADOPTED_THREADS = 16384 };

static struct older_thread {
    uint32_t tid;
    int timer;
    struct cpu_use use;
} * older_threads; /* mapped by the first session that begins beside other threads */
static _Atomic size_t older_thread_count;

static struct cpu_use read_use(uint32_t tid)
{
    return (struct cpu_use){ clock_read_ns(timer_thread_clock(tid, CPU_CLOCK_EXACT)),
                             clock_read_ns(timer_thread_clock(tid, CPU_CLOCK_TICKS)),
                             clock_read_ns(timer_thread_clock(tid, CPU_CLOCK_USER_TICKS)) };
}

/* The timer may fire before the thread is in the list. Its CPU time since then counts as 0, which
 * is nearly so. */
static bool start_join_timer(uint32_t tid, void *unused)
{
    (void)unused;
    size_t count = older_thread_count;
    if (!older_threads)
        older_threads = system_map_zeroes(MAX_ADOPTED_THREADS * sizeof *older_threads);
    int timer =
        older_threads && count < MAX_ADOPTED_THREADS ? timer_start(tid, SIGNAL_TO_JOIN, false) : -1;
    if (timer < 0) {
        spool_count(session->spool, COUNTER_LOST_THREADS, 1);
        return true;
    }
    older_threads[count] = (struct older_thread){ tid, timer, read_use(tid) };
    older_thread_count = count + 1;
    return true;
}

void adopt_other_threads(void)
{
    tasks_visit_others(start_join_timer, NULL);
}

struct cpu_use adopt_use_since_session_start(uint32_t tid)
{
    for (size_t i = older_thread_count; i-- > 0;) {
        if (older_threads[i].tid != tid)
            continue;
        struct cpu_use then = older_threads[i].use;
        struct cpu_use now = read_use(tid);
        return (struct cpu_use){ now.exact_ns - then.exact_ns, now.ticks_ns - then.ticks_ns,
                                 now.user_ticks_ns - then.user_ticks_ns };
    }
    return (struct cpu_use){ 0 };
}

void adopt_cancel(void)
{
    while (older_thread_count > 0)
        timer_stop(older_threads[--older_thread_count].timer);
}

void adopt_forget(void)
{
    older_thread_count = 0;
}
