#include "common/wall/ledger.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/wall/readiness.h"

enum {
    /* A long wait is written in growing pieces: sudden death loses this share of it at most. */
    UNWRITTEN_SHARE = 32,
    /* Waits too short to be seen are owed to the next that is. More than this many periods of them
     * are not plausible: that is time which a hypervisor took. */
    MOST_OWED_PERIODS = 16,
    /* Idle threads share one look in this time, which keeps any number of them cheap. */
    IDLE_LOOK_NS = 200000,
    /* But none goes unseen for more than this share of the time that it has been idle. */
    IDLE_SHARE = 8,
    /* A round of looks is followed by a pause at least this many times as long. */
    LEAST_PAUSE_FACTOR = 4,
};

void ledger_open(struct ledger *ledger, bool has_past)
{
    if (has_past)
        ledger->ready_paid_ns = ledger->probe->read_readiness(ledger).ns;
    ledger->probe->read_clocks(ledger, &ledger->clocks);
    ledger->looked_ns = clock_now_ns();
}

static void write_last_wait(struct ledger *ledger, int64_t end_ns)
{
    ledger_write(ledger, ledger->wait_stack, ledger->wait, ledger->wait_labels,
                 ledger->unwritten_ns, end_ns);
    ledger->unwritten_ns = 0;
}

void ledger_flush(struct ledger *ledger)
{
    write_last_wait(ledger, ledger->looked_ns);
}

static void pay_last_wait(struct ledger *ledger, int64_t most_ns)
{
    int64_t ns = GREATER(LESSER(ledger->owed_ns, most_ns), 0);
    ledger->owed_ns -= ns;
    ledger->unwritten_ns += ns;
}

static bool differ(struct thread_clocks first, struct thread_clocks second)
{
    return first.cpu_ns != second.cpu_ns || first.turns != second.turns;
}

/* Returns the time since the last look, or -1 when the thread is gone. */
static int64_t read_clocks(struct ledger *ledger, bool *has_run)
{
    struct thread_clocks clocks;
    if (!ledger->probe->read_clocks(ledger, &clocks) || clocks.cpu_ns < ledger->clocks.cpu_ns)
        return -1;
    int64_t elapsed_ns = GREATER(clock_now_ns() - ledger->looked_ns, 0);
    *has_run = differ(clocks, ledger->clocks);
    ledger->still_ns = GREATER(ledger->still_ns, ledger->looked_ns);
    ledger->owed_ns += elapsed_ns - (clocks.cpu_ns - ledger->clocks.cpu_ns);
    ledger->looked_ns += elapsed_ns;
    ledger->clocks = clocks;
    return elapsed_ns;
}

/* What has changed by this look did so halfway since the thread last lay still, for all we know. */
static int64_t ns_since_change(const struct ledger *ledger)
{
    return GREATER(ledger->looked_ns - ledger->still_ns, 0) / (ledger->was_woken_then ? 1 : 2);
}

/* False if the thread has run meanwhile, and its stack may have changed under the walk. */
static bool capture_wait(struct ledger *ledger, struct blocked_call call)
{
    const struct ledger_probe *probe = ledger->probe;
    struct spool_writer *writer = probe->writer(ledger);
    if (!writer)
        return false;
    spool_ref stack = probe->capture(ledger, &call);
    spool_ref labels = probe->read_labels(ledger);
    struct wait_frame wait = probe->explain(ledger, &call);
    struct thread_clocks clocks;
    /* It may have been running when the clocks were read, but it must not have run again. */
    if (!probe->read_clocks(ledger, &clocks) ||
        (probe->clock_lag_ns ? clocks.turns != ledger->clocks.turns
                             : differ(clocks, ledger->clocks)))
        return false;
    ledger->owed_ns -= clocks.cpu_ns - ledger->clocks.cpu_ns;
    ledger->clocks = clocks;
    if (!stack)
        spool_count(writer->spool, COUNTER_LOST_SAMPLES, 1);
    ledger->call = call;
    ledger->wait = wait;
    ledger->wait_stack = stack;
    ledger->wait_labels = labels;
    ledger->wait_cpu_ns = clocks.cpu_ns;
    ledger->wait_turns = ledger->turns;
    return true;
}

static void note_whether_hidden(struct ledger *ledger, bool is_hidden)
{
    struct spool_writer *writer =
        is_hidden && !ledger->is_hidden ? ledger->probe->writer(ledger) : NULL;
    if (writer)
        writer_note(writer, true,
                    "the kernel would not show where some threads were blocked, so their waits "
                    "have no stacks; after a change of user or root folder, or PR_SET_DUMPABLE, "
                    "and under Yama, that needs chiri record, run as root");
    ledger->is_hidden = is_hidden;
}

/* False when the thread has ended. */
static bool look_closely(struct ledger *ledger, int64_t elapsed_ns, bool has_run, int64_t run_ns)
{
    struct counted_readiness counted = readiness_place(ledger, run_ns);
    int64_t reserved_ns = counted.reserved_ns;
    int64_t after_ns = has_run ? ns_since_change(ledger) : 0;
    if (ledger->is_blocked)
        pay_last_wait(ledger, LESSER(elapsed_ns - after_ns, ledger->owed_ns - reserved_ns));
    write_last_wait(ledger, ledger->looked_ns - after_ns);

    struct blocked_call call;
    enum sighting sighting = ledger->probe->inspect(ledger, &call);
    if (sighting == SEEN_ENDED) {
        readiness_write(ledger, counted.unwritten_ns, true);
        ledger->owed_ns = 0;
        ledger->is_blocked = false;
        return false;
    }
    note_whether_hidden(ledger, sighting == SEEN_NOTHING);
    ledger->is_outdated = ledger->was_woken_then = false;
    ledger->is_blocked = sighting == SEEN_BLOCKED && capture_wait(ledger, call);
    readiness_place_rest(ledger, counted);
    int64_t plausible_ns = MOST_OWED_PERIODS * ledger->period_ns + ledger->probe->clock_lag_ns;
    if (ledger->is_blocked) {
        if (has_run || !ledger->blocked_since_ns)
            ledger->blocked_since_ns = ledger->looked_ns;
        pay_last_wait(ledger, ledger->owed_ns - reserved_ns);
    } else if (ledger->owed_ns > plausible_ns + elapsed_ns) {
        readiness_pay_unexplained(ledger, ledger->period_ns + elapsed_ns, false);
    }
    return true;
}

static void lengthen_wait(struct ledger *ledger, int64_t ns)
{
    pay_last_wait(ledger, ns);
    int64_t piece_ns = (ledger->looked_ns - ledger->blocked_since_ns) / UNWRITTEN_SHARE;
    if (ledger->unwritten_ns >= LESSER(piece_ns, NS_PER_SECOND))
        ledger_flush(ledger);
}

static void go_on_waiting(struct ledger *ledger, int64_t elapsed_ns)
{
    struct wait_frame wait = ledger->probe->explain(ledger, &ledger->call);
    /* A lock that is changing hands has no holder for a moment. */
    bool is_same = wait_frame_word(wait) == wait_frame_word(ledger->wait) ||
                   (wait.kind == ledger->wait.kind && !wait.holder);
    if (!is_same) {
        int64_t after_ns = ns_since_change(ledger);
        pay_last_wait(ledger, elapsed_ns - after_ns);
        write_last_wait(ledger, ledger->looked_ns - after_ns);
        ledger->wait = wait;
        elapsed_ns = after_ns;
    }
    lengthen_wait(ledger, elapsed_ns);
}

/* For a thread that has gone without notice. */
static void end_last_wait(struct ledger *ledger)
{
    int64_t still_ns = GREATER(ledger->still_ns, ledger->looked_ns);
    int64_t end_ns = still_ns + (ledger->was_woken_then ? 0 : (clock_now_ns() - still_ns) / 2);
    if (ledger->is_blocked)
        ledger->unwritten_ns += end_ns - ledger->looked_ns;
    ledger->is_blocked = false;
    write_last_wait(ledger, end_ns);
}

bool ledger_look(struct ledger *ledger)
{
    int64_t owed_before_ns = ledger->owed_ns;
    int64_t cpu_before_ns = ledger->clocks.cpu_ns;
    bool has_run;
    int64_t elapsed_ns = read_clocks(ledger, &has_run);
    if (elapsed_ns < 0) {
        end_last_wait(ledger);
        return false;
    }
    bool is_notable = ledger->owed_ns - owed_before_ns > ledger->period_ns / NOTABLE_SHARE;
    if (!ledger->probe->is_measuring(ledger)) {
        ledger->owed_ns = ledger->unwritten_ns = 0;
        ledger->is_blocked = false;
        switches_close(&ledger->switches);
    } else if (ledger->is_blocked && !has_run && !ledger->is_outdated) {
        go_on_waiting(ledger, elapsed_ns);
    } else if (ledger->is_blocked || ledger->is_outdated || is_notable) {
        return look_closely(ledger, elapsed_ns, has_run, ledger->clocks.cpu_ns - cpu_before_ns);
    } else {
        readiness_read_switches(ledger);
    }
    return true;
}

void ledger_note_still(struct ledger *ledger, int64_t until_ns)
{
    ledger->still_ns = until_ns;
    int64_t sure_ns = until_ns - ledger->probe->clock_lag_ns - ledger->looked_ns;
    if (sure_ns <= 0)
        return;
    ledger->looked_ns += sure_ns;
    if (ledger->probe->is_measuring(ledger)) {
        ledger->owed_ns += sure_ns;
        lengthen_wait(ledger, sure_ns);
    }
}

void ledger_note_woken(struct ledger *ledger, int64_t time_ns)
{
    ledger->was_woken_then = ledger->is_blocked;
    ledger->still_ns = time_ns;
}

void ledger_settle(struct ledger *ledger, bool was_unwatched)
{
    bool has_run;
    int64_t elapsed_ns = read_clocks(ledger, &has_run);
    if (elapsed_ns < 0) {
        end_last_wait(ledger);
        return;
    }
    if (has_run && ledger->owed_ns > ledger->period_ns)
        readiness_settle(ledger);
    if (ledger->is_blocked && !(was_unwatched && has_run))
        pay_last_wait(ledger, ledger->owed_ns);
    ledger_flush(ledger);
    ledger->is_blocked &= !has_run;
    int64_t rest_ns = GREATER(ledger->owed_ns, 0);
    if (was_unwatched) {
        ledger_write(ledger, 0, (struct wait_frame){ WAIT_OTHER }, 0, rest_ns, ledger->looked_ns);
        ledger->owed_ns -= rest_ns;
    } else {
        readiness_pay_unexplained(ledger, rest_ns, true);
    }
}

int64_t ledger_back_off_ns(const struct ledger *ledger, int64_t thread_count)
{
    int64_t share_ns = (ledger->looked_ns - ledger->blocked_since_ns) / IDLE_SHARE;
    int64_t budget_ns = thread_count * IDLE_LOOK_NS - ledger->period_ns;
    return ledger->is_blocked ? LESSER(share_ns, budget_ns) : 0;
}

/* Uneven, so as not to fall into step with the program. */
int64_t ledger_pause_ns(int64_t period_ns, uint64_t round, int64_t cost_ns)
{
    int64_t pause_ns = period_ns / 2 + (int64_t)(hash_word(round) % (uint64_t)period_ns);
    return GREATER(pause_ns, LEAST_PAUSE_FACTOR * cost_ns);
}
