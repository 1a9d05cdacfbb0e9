#include "agent/cpu/backlog.h"

#include "common/base/compiler.h"

enum {
    NOTABLE_TICKS = 4, /* more kernel time than this seldom escapes the ticks by chance */
    QUIET_TICKS = 3,
};

bool backlog_is_left_behind(struct backlog *backlog, int64_t unclaimed_ns, int64_t tick_ns,
                            int64_t period_ns)
{
    if (unclaimed_ns < NOTABLE_TICKS * GREATER(tick_ns, period_ns) ||
        unclaimed_ns - backlog->ns > tick_ns) {
        *backlog = (struct backlog){ .ns = unclaimed_ns };
        return false;
    }
    return ++backlog->quiet_ticks >= QUIET_TICKS;
}
