#include "agent/cpu/tick_audit.h"

#include "common/base/clock.h"

enum {
    NOTABLE_MS = 100,
    NOTABLE_PERCENT_OF_PLACED = 20,
    NOTABLE_PERCENT_OF_THREAD = 5,
    STANDARD_DEVIATIONS = 3,
};

void tick_audit_judge(struct tick_audit *audit, struct spool_writer *writer, int64_t tick_ns,
                      int64_t thread_ns)
{
    int64_t unseen_ns = audit->placed_ns - audit->witnessed_ns;
    if (audit->has_warned || unseen_ns < NOTABLE_MS * NS_PER_MS ||
        unseen_ns < audit->placed_ns / 100 * NOTABLE_PERCENT_OF_PLACED ||
        unseen_ns < thread_ns / 100 * NOTABLE_PERCENT_OF_THREAD)
        return;
    /* The variance of a count of chance events is its mean. */
    int64_t deviation = unseen_ns / tick_ns / STANDARD_DEVIATIONS;
    if (deviation * deviation < audit->placed_ns / tick_ns)
        return;
    audit->has_warned = true;
    writer_note(
        writer, true,
        "a thread often ran between the kernel's ticks, as happens on an overloaded machine, "
        "so its [kernel] time (with CPU timers, all its time) may be under the wrong "
        "functions; record again with a core free");
}
