/* Decides what a thread's CPU time is charged to: a pure state machine from readings of the
 * thread's clocks to charges. It reads no clock and writes nothing. Async-signal-safe.
 *
 * A perf event signals once a period, but only when the period ends in user code. The thread's CPU
 * clock shows the periods that were missed: they ended in the kernel. A CPU timer signals at every
 * tick, and a tick that found the thread in the kernel arrives at the user stack that took it
 * there: that stack is charged with the missed periods. Without a perf event the ticks take all the
 * samples. No time is ever charged twice: `charged_ns` moves along the clock with each charge.
 *
 * On a busy machine a thread's turns may all fall between ticks. A sample that comes just as a
 * system call returns then stands in for them, and claims a few of the missed periods.
 *
 * At a low rate most ticks would find nothing to place, so each sample postpones the timer until
 * after the next one. It signals only once a period has been missed, and until that is charged. */
#ifndef AGENT_CPU_ACCOUNTING_H
#define AGENT_CPU_ACCOUNTING_H

#include "common/base/compiler.h"

/* A thread's three clocks. The last two advance by whole ticks. On a busy machine its turns may
 * fall between ticks, so those tell shares better than amounts. */
struct cpu_reading {
    int64_t exact_ns;
    int64_t ticks_ns;      /* the ticks that found it running */
    int64_t user_ticks_ns; /* those that found it in user code */
};

/* With the parts of the reading that each needs. */
enum cpu_event_kind {
    CPU_PERIOD,    /* the perf event fired; exact_ns if cpu_account_wants_clock(), otherwise 0 */
    CPU_TICK,      /* the timer fired; all */
    CPU_IN_AGENT,  /* one of the two fired while the thread was inside the agent; exact_ns */
    CPU_LONG_WALK, /* a walk took `ns`, more than a period, by the wall clock; exact_ns */
    CPU_LATE_JOIN, /* the first tick of an older thread; all, as used since the session began */
    CPU_THROTTLED, /* the kernel held back the perf event, whose period is now `ns`; exact_ns */
    CPU_SUSPEND,   /* no signal can come until CPU_RESUME; exact_ns */
    CPU_RESUME,    /* all */
    CPU_END,       /* all */
};

struct cpu_event {
    enum cpu_event_kind kind;
    bool has_perf_event;
    bool ends_system_call; /* for a CPU_PERIOD, if cpu_account_lacks_ticks() */
    struct cpu_reading reading;
    int64_t ns;
};

enum cpu_target {
    CPU_TO_USER,        /* the present stack */
    CPU_TO_KERNEL,      /* [kernel] beneath it */
    CPU_TO_SYSTEM_CALL, /* the same, but found by a sample, which favours short calls */
    CPU_TO_LAST_KERNEL, /* the last stack of a CPU_TO_KERNEL */
    CPU_TO_BLOCKED,     /* [signal blocked] */
    CPU_TO_HOOK,        /* [profiler], beneath the hook's caller */
    CPU_TO_WALK,        /* [profiler] alone */
};

struct cpu_charge {
    enum cpu_target target;
    int64_t ns;
};

struct cpu_charges {
    struct cpu_charge items[2];
    size_t count;
};

struct cpu_account {
    int64_t period_ns;
    int64_t tick_ns;
    int64_t charged_ns;      /* how far along the exact clock the charges reach */
    struct cpu_reading read; /* each clock, as last read */
    int64_t estimate_ns;     /* of the exact clock: its reading, plus the periods since */
    int64_t suspended_ns;    /* the exact clock at CPU_SUSPEND; 0 while signals can come */
    int64_t skipped_ns;      /* the ticks after the last reading that send no signal */
    bool awaits_first_tick;  /* of a thread without a perf event */
    bool is_between_ticks;   /* the last one is so long ago that samples read the clock */
    bool has_passed_tick;    /* one may have found the thread in the agent's own work */
    struct {
        int64_t ns;      /* kernel time that no tick has claimed, as it stood when it last grew */
        int quiet_ticks; /* since then */
    } backlog;
    struct {
        int64_t placed_ns; /* time whose stack a tick chose */
        int64_t seen_ns;   /* the ticks that found the thread in such time */
    } audit;
};

/* The perf event first fires after `first_period_ns`; 0 for a thread without one. */
struct cpu_account cpu_account_open(int64_t period_ns, int64_t tick_ns, int64_t first_period_ns,
                                    struct cpu_reading reading);

struct cpu_charges cpu_account_step(struct cpu_account *account, const struct cpu_event *event);

/* Reading the exact clock lets the scheduler end the thread's turn there and then. On a busy
 * machine the turns would come to fall between ticks, which drive the program's own CPU timers too.
 * So it is read at ticks, and at the end of a period only when this says so. */
bool cpu_account_wants_clock(const struct cpu_account *account);

/* Whether kernel time is waiting for a tick that may never come. */
bool cpu_account_lacks_ticks(const struct cpu_account *account);

/* After a CPU_PERIOD: whether the ticks have nothing to do until the next one. */
bool cpu_account_may_skip_ticks(const struct cpu_account *account);

/* If so, this takes the two clocks that count ticks. It returns for how long the timer must be
 * postponed, or 0 to leave it alone. */
int64_t cpu_account_skip_ticks(struct cpu_account *account, struct cpu_reading reading);

/* The CPU time of the walk that a CPU_LONG_WALK tells of: the thread may have had to wait. */
int64_t cpu_account_walk_ns(const struct cpu_account *account, const struct cpu_event *event);

/* What the next walk is likely to take, after one of `ns` and the last such estimate. The kernel's
 * own work may fall in any walk, so a long one is believed only as others confirm it. */
int64_t cpu_expected_walk_ns(int64_t expected_ns, int64_t ns);

/* Whether the ticks were too few for chance to explain, with much of the thread's time at stake. */
bool cpu_account_is_unfair(const struct cpu_account *account);

/* The period for a perf event, when `asked_ns` is wanted and the kernel allows `max_rate` samples
 * a second (0 if that is unknown). 0 when it would throttle any period. */
int64_t cpu_period_for(int64_t asked_ns, int64_t tick_ns, int64_t max_rate);

#endif
