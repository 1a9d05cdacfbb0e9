#include "agent/cpu/rate.h"

#include <linux/prctl.h>

#include "agent/cpu/accounting.h"
#include "agent/runtime/lines.h"
#include "agent/runtime/sandbox.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

static int64_t tick_ns;
static _Atomic int64_t max_rate;
static _Atomic int64_t checked_ns;
static _Atomic bool is_reported;

static bool parse_limit(const char *line, void *unused)
{
    (void)unused;
    uint64_t limit;
    lines_parse_number(line, 10, &limit);
    max_rate = (int64_t)limit;
    return false;
}

static void read_limit(void)
{
    char line[16];
    if (session->settings.source != SOURCE_TIMER)
        lines_read("/proc/sys/kernel/perf_event_max_sample_rate", line, sizeof line, parse_limit,
                   NULL);
}

void rate_start(bool is_forked)
{
    if (is_forked)
        return;
    struct timespec tick = clock_timespec(10 * NS_PER_MS);
    SYSTEM_CALL(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = tick.tv_nsec;
    max_rate = 0;
    is_reported = false;
    checked_ns = clock_now_ns();
    read_limit();
}

/* A filter that was set past the wrappers may kill for opening a file. */
static bool is_under_filter(void)
{
    return !sandbox_allows(SANDBOX_THREAD_FLAGS) || SYSTEM_CALL(SYS_prctl, PR_GET_SECCOMP) != 0;
}

void rate_check_again(void)
{
    int64_t now_ns = clock_now_ns();
    int64_t last_ns = checked_ns;
    if (now_ns - last_ns > NS_PER_SECOND &&
        atomic_compare_exchange_strong(&checked_ns, &last_ns, now_ns) && !is_under_filter())
        read_limit();
}

struct rate rate_get(struct thread *thread)
{
    int64_t asked_ns = cpu_period_for(session->settings.period_ns, tick_ns, 0);
    int64_t period_ns = cpu_period_for(session->settings.period_ns, tick_ns, max_rate);
    if (period_ns != asked_ns && !atomic_exchange(&is_reported, true))
        writer_note(&thread->writer, false,
                    "the sysctl kernel.perf_event_max_sample_rate allows fewer samples than were "
                    "asked for, so the rate is lower; the times are right");
    return (struct rate){ .period_ns = period_ns ? period_ns : asked_ns,
                          .tick_ns = tick_ns,
                          .allows_perf = period_ns && session->settings.source != SOURCE_TIMER };
}
