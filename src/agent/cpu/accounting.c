#include "agent/cpu/accounting.h"

#include "common/base/period.h"

enum {
    BLOCKED_TICKS = 2, /* this many at once mean that the signal was blocked */
    UNREAD_TICKS = 4,  /* the longest that the exact clock goes unread, if no tick finds it */
    BACKLOG_TICKS = 4, /* more kernel time than this seldom escapes the ticks by chance */
    QUIET_TICKS = 3,
    /* The shortest system calls take a few times as long as their return, where samples find them.
     * More would give those the time of the long ones. */
    PERIODS_PER_RETURN = 4,
    LEAST_SKIPPED_TICKS = 2,   /* in a period; with fewer, postponing costs what it saves */
    MOST_SKIPPED_PERIODS = 16, /* then a tick reads the exact clock */
    UNFAIR_MS = 100,
    UNFAIR_PERCENT_OF_PLACED = 20,
    UNFAIR_PERCENT_OF_THREAD = 5,
    UNFAIR_DEVIATIONS = 3,
    /* Room for ticks that come late. */
    THROTTLE_MARGIN_PARTS = 16,
    PLAUSIBLE_WALK_NS = 2000000,
};

struct step {
    struct cpu_account *account;
    struct cpu_charges charges;
};

struct ticks {
    int64_t all_ns;
    int64_t user_ns;
    int64_t skipped_ns; /* how many of the first may have sent no signal */
};

/* Threads shorter than a period get their fair share because the first period is cut short at
 * random, yet counts in full. */
struct cpu_account cpu_account_open(int64_t period_ns, int64_t tick_ns, int64_t first_period_ns,
                                    struct cpu_reading reading)
{
    return (struct cpu_account){
        .period_ns = period_ns,
        .tick_ns = tick_ns,
        .charged_ns = reading.exact_ns - (first_period_ns ? period_ns - first_period_ns : 0),
        .read = reading,
        .estimate_ns = reading.exact_ns,
        .awaits_first_tick = !first_period_ns,
    };
}

static int64_t due_ns(const struct cpu_account *account)
{
    return GREATER(account->estimate_ns - account->charged_ns, 0);
}

static int64_t unread_ns(const struct cpu_account *account)
{
    return account->estimate_ns - account->read.exact_ns;
}

bool cpu_account_wants_clock(const struct cpu_account *account)
{
    int64_t skipping_ns = account->skipped_ns ? (MOST_SKIPPED_PERIODS + 1) * account->period_ns : 0;
    return unread_ns(account) >= UNREAD_TICKS * account->tick_ns + skipping_ns;
}

static int64_t missed_periods_ns(const struct cpu_account *account)
{
    int64_t ns = due_ns(account);
    return ns - ns % account->period_ns;
}

bool cpu_account_lacks_ticks(const struct cpu_account *account)
{
    return account->is_between_ticks && missed_periods_ns(account);
}

static void charge(struct step *step, enum cpu_target target, int64_t ns)
{
    if (ns <= 0)
        return;
    step->account->charged_ns += ns;
    step->charges.items[step->charges.count++] = (struct cpu_charge){ target, ns };
}

static void set_clock(struct cpu_account *account, int64_t exact_ns)
{
    account->read.exact_ns = account->estimate_ns = exact_ns;
}

/* Returns the ticks since the last reading of all three clocks. */
static struct ticks set_clocks(struct cpu_account *account, struct cpu_reading reading)
{
    struct ticks ticks = { reading.ticks_ns - account->read.ticks_ns,
                           reading.user_ticks_ns - account->read.user_ticks_ns,
                           account->skipped_ns };
    account->skipped_ns = 0;
    account->is_between_ticks = false;
    account->read = reading;
    account->estimate_ns = reading.exact_ns;
    return ticks;
}

bool cpu_account_may_skip_ticks(const struct cpu_account *account)
{
    return account->period_ns >= LEAST_SKIPPED_TICKS * account->tick_ns &&
           !missed_periods_ns(account) &&
           unread_ns(account) < MOST_SKIPPED_PERIODS * account->period_ns;
}

int64_t cpu_account_skip_ticks(struct cpu_account *account, struct cpu_reading reading)
{
    int64_t all_ns = reading.ticks_ns - account->read.ticks_ns;
    /* The timer has expired, and its signal is still to come. */
    if (all_ns > account->skipped_ns + account->tick_ns / 2)
        return 0;
    account->audit.seen_ns += all_ns - (reading.user_ticks_ns - account->read.user_ticks_ns);
    account->read.ticks_ns = reading.ticks_ns;
    account->read.user_ticks_ns = reading.user_ticks_ns;
    account->skipped_ns = (account->period_ns / account->tick_ns + 1) * account->tick_ns;
    return account->skipped_ns + account->tick_ns / 2;
}

/* The event's clock runs on while a hypervisor has the processor; the thread's does not. What a
 * reading shows to have been too much is so taken off the samples after it. */
static void end_period(struct step *step, const struct cpu_event *event)
{
    struct cpu_account *account = step->account;
    account->is_between_ticks |= cpu_account_wants_clock(account);
    if (event->reading.exact_ns)
        set_clock(account, event->reading.exact_ns);
    else
        account->estimate_ns += account->period_ns;
    int64_t ns = LESSER(due_ns(account), account->period_ns);
    /* A sample is counted even if it is worth nothing. */
    account->charged_ns += ns;
    step->charges = (struct cpu_charges){ .items = { { CPU_TO_USER, ns } }, .count = 1 };
    if (event->ends_system_call)
        charge(step, CPU_TO_SYSTEM_CALL,
               LESSER(missed_periods_ns(account), PERIODS_PER_RETURN * account->period_ns));
}

/* Several ticks in user code without a signal: it was blocked, and their share of the missed
 * periods is not the kernel's. */
static void charge_blocked_time(struct step *step, struct ticks ticks)
{
    struct cpu_account *account = step->account;
    bool has_passed_tick = account->has_passed_tick;
    account->has_passed_tick = false;
    if (has_passed_tick || ticks.user_ns <= 0 ||
        ticks.user_ns - ticks.skipped_ns < BLOCKED_TICKS * account->tick_ns)
        return;
    int64_t user_percent = 100 * ticks.user_ns / GREATER(ticks.all_ns, ticks.user_ns);
    charge(step, CPU_TO_BLOCKED, missed_periods_ns(account) * user_percent / 100);
}

/* At a tick in user code. True when much is unclaimed and its growth has ended: the next tick in
 * the kernel may then be far off, in code that had no part in it. */
static bool is_backlog_stale(struct cpu_account *account, int64_t unclaimed_ns)
{
    if (unclaimed_ns < BACKLOG_TICKS * GREATER(account->tick_ns, account->period_ns) ||
        unclaimed_ns - account->backlog.ns > account->tick_ns) {
        account->backlog.ns = unclaimed_ns;
        account->backlog.quiet_ticks = 0;
        return false;
    }
    return ++account->backlog.quiet_ticks >= QUIET_TICKS;
}

static void place_kernel_time(struct step *step, struct ticks ticks, bool is_kernel)
{
    struct cpu_account *account = step->account;
    int64_t ns = missed_periods_ns(account);
    account->audit.seen_ns += ticks.all_ns - ticks.user_ns;
    if (!is_kernel && !is_backlog_stale(account, ns))
        return;
    account->backlog.ns = account->backlog.quiet_ticks = 0;
    account->audit.placed_ns += ns;
    charge(step, is_kernel ? CPU_TO_KERNEL : CPU_TO_LAST_KERNEL, ns);
}

static void sample_at_tick(struct step *step, struct ticks ticks, bool is_kernel)
{
    struct cpu_account *account = step->account;
    /* The first tick stands for a whole one, to make up for threads that end before theirs. */
    if (account->awaits_first_tick && !step->charges.count)
        account->charged_ns -= GREATER(ticks.all_ns - due_ns(account), 0);
    account->awaits_first_tick = false;
    int64_t ns = due_ns(account);
    account->audit.seen_ns += ticks.all_ns;
    if (ns + ticks.all_ns / 2 < account->period_ns)
        return;
    account->audit.placed_ns += ns;
    charge(step, is_kernel ? CPU_TO_KERNEL : CPU_TO_USER, ns);
}

/* The clocks do not tell which of several ticks were in the kernel. After skipped ones the last is
 * known to be if all were, or if the signal is late, for it waits for the return to user code. */
static bool is_in_kernel(const struct cpu_account *account, struct ticks ticks)
{
    if (ticks.skipped_ns && ticks.all_ns - ticks.skipped_ns < account->tick_ns * 3 / 2)
        return ticks.user_ns <= 0 && ticks.all_ns > 0;
    int64_t all_ns = ticks.all_ns - ticks.skipped_ns;
    int64_t user_ns = GREATER(ticks.user_ns - ticks.skipped_ns, 0);
    return user_ns * 2 <= all_ns && user_ns < all_ns;
}

static void tick(struct step *step, const struct cpu_event *event)
{
    struct ticks ticks = set_clocks(step->account, event->reading);
    bool is_kernel = is_in_kernel(step->account, ticks);
    charge_blocked_time(step, ticks);
    if (event->has_perf_event)
        place_kernel_time(step, ticks, is_kernel);
    else
        sample_at_tick(step, ticks, is_kernel);
}

/* The time lies before the account was opened, and so leaves `charged_ns` alone. On a busy machine
 * the first tick may have been long in coming. */
static void join_late(struct step *step, struct cpu_reading use)
{
    enum cpu_target target = use.user_ticks_ns * 2 < use.ticks_ns ? CPU_TO_KERNEL : CPU_TO_USER;
    if (use.user_ticks_ns > BLOCKED_TICKS * step->account->tick_ns)
        target = CPU_TO_BLOCKED;
    step->charges =
        (struct cpu_charges){ .items = { { target, use.exact_ns } }, .count = use.exact_ns > 0 };
}

static void resume(struct step *step, struct cpu_reading reading)
{
    struct cpu_account *account = step->account;
    set_clocks(account, reading);
    charge(step, CPU_TO_BLOCKED, reading.exact_ns - account->suspended_ns);
    account->suspended_ns = 0;
}

/* Less than a period is left out, and on timers less than a tick: the first sample has made up for
 * it, on average. */
static void end(struct step *step, const struct cpu_event *event)
{
    struct cpu_account *account = step->account;
    struct ticks ticks = { 0 };
    if (account->suspended_ns)
        resume(step, event->reading);
    else
        ticks = set_clocks(account, event->reading);
    if (missed_periods_ns(account) >= BLOCKED_TICKS * account->tick_ns)
        charge_blocked_time(step, ticks);
    if (!event->has_perf_event && ticks.all_ns < BLOCKED_TICKS * account->tick_ns)
        return;
    int64_t ns = missed_periods_ns(account);
    account->audit.placed_ns += ns;
    account->audit.seen_ns += ticks.all_ns - ticks.user_ns;
    charge(step, CPU_TO_LAST_KERNEL, ns);
}

int64_t cpu_account_walk_ns(const struct cpu_account *account, const struct cpu_event *event)
{
    int64_t earliest_start_ns =
        GREATER(account->read.exact_ns, account->estimate_ns - account->period_ns);
    return LESSER(event->reading.exact_ns - earliest_start_ns, event->ns);
}

int64_t cpu_expected_walk_ns(int64_t expected_ns, int64_t ns)
{
    return LESSER(ns, GREATER(2 * expected_ns, PLAUSIBLE_WALK_NS));
}

/* The periods that ended meanwhile would pass for the kernel's. */
static void end_long_walk(struct step *step, const struct cpu_event *event)
{
    struct cpu_account *account = step->account;
    int64_t ns = cpu_account_walk_ns(account, event);
    set_clock(account, event->reading.exact_ns);
    if (ns > account->period_ns) {
        account->has_passed_tick = true;
        charge(step, CPU_TO_WALK, ns);
    }
}

struct cpu_charges cpu_account_step(struct cpu_account *account, const struct cpu_event *event)
{
    struct step step = { .account = account };
    switch (event->kind) {
    case CPU_PERIOD:
        end_period(&step, event);
        break;
    case CPU_TICK:
        tick(&step, event);
        break;
    case CPU_IN_AGENT:
        set_clock(account, event->reading.exact_ns);
        account->has_passed_tick = true;
        charge(&step, CPU_TO_HOOK, LESSER(missed_periods_ns(account), account->period_ns));
        break;
    case CPU_LONG_WALK:
        end_long_walk(&step, event);
        break;
    case CPU_LATE_JOIN:
        join_late(&step, event->reading);
        break;
    case CPU_THROTTLED:
        set_clock(account, event->reading.exact_ns);
        charge(&step, CPU_TO_USER, missed_periods_ns(account));
        account->period_ns = event->ns;
        break;
    case CPU_SUSPEND:
        set_clock(account, event->reading.exact_ns);
        account->suspended_ns = event->reading.exact_ns;
        break;
    case CPU_RESUME:
        resume(&step, event->reading);
        break;
    case CPU_END:
        end(&step, event);
        break;
    }
    return step.charges;
}

bool cpu_account_is_unfair(const struct cpu_account *account)
{
    int64_t placed_ns = account->audit.placed_ns;
    int64_t unseen_ns = placed_ns - account->audit.seen_ns;
    if (unseen_ns < UNFAIR_MS * NS_PER_MS ||
        unseen_ns < placed_ns / 100 * UNFAIR_PERCENT_OF_PLACED ||
        unseen_ns < account->charged_ns / 100 * UNFAIR_PERCENT_OF_THREAD)
        return false;
    /* The variance of a count of chance events is its mean. */
    int64_t deviation = unseen_ns / account->tick_ns / UNFAIR_DEVIATIONS;
    return deviation * deviation >= placed_ns / account->tick_ns;
}

/* The kernel turns the rate into a count for each tick, and stops an event that reaches it. */
int64_t cpu_period_for(int64_t asked_ns, int64_t tick_ns, int64_t max_rate)
{
    int64_t period_ns = period_detuned(asked_ns);
    if (max_rate <= 0)
        return period_ns;
    int64_t allowed = (max_rate * tick_ns + NS_PER_SECOND - 1) / NS_PER_SECOND - 1;
    if (allowed < 1)
        return 0;
    int64_t shortest_ns = tick_ns / allowed;
    return GREATER(period_ns, shortest_ns + shortest_ns / THROTTLE_MARGIN_PARTS);
}
