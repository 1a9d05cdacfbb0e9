#include "common/wall/readiness.h"

#include "common/base/clock.h"

enum {
    /* Time spent ready to run is placed this finely, however long the period. */
    READINESS_STEP_NS = NS_PER_MS,
    /* The scheduler seldom ends turns this soon, so shorter ones have ended in waits. */
    SHORT_TURN_NS = 250 * NS_PER_US,
    UNSEEN_SHARE = 8, /* of running time */
    /* Spent ready to run, before a log of switches that was refused or overran is tried again. */
    SWITCHES_RETRY_NS = 100 * NS_PER_MS,
};

static void write_plain_wait(struct ledger *ledger, spool_ref stack, enum wait_kind kind,
                             spool_ref labels, int64_t ns)
{
    ledger_write(ledger, stack, (struct wait_frame){ kind }, labels, ns, ledger->looked_ns);
}

static void deduct(struct ledger *ledger, int64_t ns)
{
    ledger->owed_ns -= ns;
    ledger->ready_paid_ns += ns;
    ledger->readiness_ns += ns;
}

void readiness_note(struct ledger *ledger, int64_t ns)
{
    ledger_write(ledger, ledger->probe->last_stack(ledger), (struct wait_frame){ WAIT_CPU },
                 ledger->probe->read_labels(ledger), ns, clock_now_ns());
    deduct(ledger, ns);
    ledger->switches.found.amid_ns -= ns;
}

static int64_t turns_since_wait(const struct ledger *ledger)
{
    return (int64_t)(ledger->turns - ledger->wait_turns);
}

/* Whether the last wait that was seen may stand for those since. What is owed went into them, and
 * if that is a fair share, the looks have missed them only by chance. */
static bool is_near_wait(const struct ledger *ledger)
{
    int64_t unseen_ns =
        ledger->owed_ns - switches_undecided_ns(&ledger->switches, ledger->looked_ns);
    return ledger->clocks.cpu_ns - ledger->wait_cpu_ns <
           GREATER(ledger->period_ns, READINESS_STEP_NS) + UNSEEN_SHARE * GREATER(unseen_ns, 0);
}

static bool has_hardly_run(const struct ledger *ledger)
{
    int64_t most_ns = GREATER(turns_since_wait(ledger) * SHORT_TURN_NS, READINESS_STEP_NS);
    return ledger->clocks.cpu_ns - ledger->wait_cpu_ns < LESSER(ledger->period_ns, most_ns);
}

/* A thread that is ready to run shows no registers. It is charged where it was last seen: at its
 * last sample, or at its last wait. */
static void write_at(struct ledger *ledger, int64_t ns, bool is_at_wait, bool is_last)
{
    const struct ledger_probe *probe = ledger->probe;
    if (ns <= 0)
        return;
    spool_ref last_stack = probe->last_stack ? probe->last_stack(ledger) : 0;
    if (ledger->wait_stack && !ledger->is_hidden &&
        (is_at_wait || (probe->last_stack && !last_stack)))
        write_plain_wait(ledger, ledger->wait_stack, WAIT_CPU, ledger->wait_labels, ns);
    else
        write_plain_wait(ledger, last_stack, WAIT_CPU,
                         is_last ? ledger->wait_labels : probe->read_labels(ledger), ns);
}

void readiness_write(struct ledger *ledger, int64_t ns, bool is_last)
{
    write_at(ledger, ns, has_hardly_run(ledger), is_last);
}

void readiness_pay_unexplained(struct ledger *ledger, int64_t ns, bool is_last)
{
    if (ledger->is_hidden) {
        write_plain_wait(ledger, 0, WAIT_OTHER,
                         is_last ? ledger->wait_labels : ledger->probe->read_labels(ledger), ns);
        ledger->owed_ns -= ns;
    } else {
        readiness_write(ledger, ns, is_last);
        deduct(ledger, ns);
    }
}

void readiness_read_switches(struct ledger *ledger)
{
    if (ledger->switches.ring && !switches_read(&ledger->switches)) {
        switches_close(&ledger->switches);
        ledger->switches_due_ns = ledger->readiness_ns + SWITCHES_RETRY_NS;
    }
}

static struct counted_readiness take_counted(struct ledger *ledger, struct readiness readiness,
                                             int64_t least_ns)
{
    int64_t counted_ns = readiness.ns;
    ledger->turns = readiness.turns;
    /* What a hypervisor took was paid too, but is never counted. */
    ledger->ready_paid_ns = LESSER(ledger->ready_paid_ns, counted_ns);
    int64_t ns = GREATER(LESSER(counted_ns - ledger->ready_paid_ns, ledger->owed_ns), 0);
    /* The rest of a long wait for a processor was paid before it was counted. Only after a wake-up
     * has it gone to the wait instead, and is it taken from the next. */
    if (!ledger->is_blocked)
        ledger->ready_paid_ns = GREATER(ledger->ready_paid_ns, counted_ns - ns);
    int64_t passed_ns = counted_ns - ns - ledger->ready_paid_ns;
    struct preemptions found = ledger->switches.found;
    found.amid_ns = LESSER(GREATER(found.amid_ns, 0), ns);
    int64_t undecided_ns =
        LESSER(switches_undecided_ns(&ledger->switches, ledger->looked_ns), ns - found.amid_ns);
    if (ns - undecided_ns < least_ns)
        return (struct counted_readiness){ 0, passed_ns, ns };
    deduct(ledger, ns - undecided_ns);
    ledger->switches.found = (struct preemptions){ 0 };
    return (struct counted_readiness){ ns - undecided_ns, passed_ns, undecided_ns, found };
}

/* Each turn since the wait came after a time of being ready, and the first of those was in the
 * wait. Returns what is left. */
static int64_t pay_for_waking(struct ledger *ledger, struct counted_readiness counted)
{
    int64_t turns = turns_since_wait(ledger);
    int64_t all_ns = counted.unwritten_ns + counted.passed_ns;
    int64_t ns = ledger->is_blocked && ledger->wait_stack && turns > 0 && counted.unwritten_ns
                     ? GREATER(all_ns / turns - counted.passed_ns, 0)
                     : 0;
    write_plain_wait(ledger, ledger->wait_stack, WAIT_CPU, ledger->wait_labels, ns);
    return counted.unwritten_ns - ns;
}

/* A thread that wakes another on its way into a wait often loses its processor to that one. It then
 * needs only a moment more to get there, and the wait shows where it has been. These two return the
 * time to keep for that wait, and write the rest. */
static int64_t place_by_estimate(struct ledger *ledger, struct counted_readiness counted,
                                 int64_t run_ns)
{
    int64_t ns = pay_for_waking(ledger, counted);
    if (run_ns < SHORT_TURN_NS && !has_hardly_run(ledger))
        return ns;
    readiness_write(ledger, ns, false);
    return 0;
}

static int64_t place_by_switches(struct ledger *ledger, struct counted_readiness counted)
{
    struct preemptions found = counted.preemptions;
    int64_t beside_ns = counted.unwritten_ns - found.amid_ns;
    int64_t waking_ns = ledger->is_blocked ? GREATER(beside_ns - found.entering_ns, 0) : 0;
    write_at(ledger, found.amid_ns, false, false);
    write_at(ledger, waking_ns, true, false);
    return beside_ns - waking_ns;
}

static void open_switches_if_needed(struct ledger *ledger)
{
    if (!ledger->wait_stack ||
        ledger->readiness_ns < GREATER(ledger->switches_due_ns, ledger->period_ns))
        return;
    ledger->switches_due_ns = ledger->readiness_ns + SWITCHES_RETRY_NS;
    ledger->probe->open_switches(ledger);
}

struct counted_readiness readiness_place(struct ledger *ledger, int64_t run_ns)
{
    /* In this order, the log has all that is counted. */
    struct readiness readiness = ledger->probe->read_readiness(ledger);
    readiness_read_switches(ledger);
    struct counted_readiness counted =
        take_counted(ledger, readiness, LESSER(ledger->period_ns, READINESS_STEP_NS) / 2);
    counted.unwritten_ns = ledger->switches.ring ? place_by_switches(ledger, counted)
                                                 : place_by_estimate(ledger, counted, run_ns);
    return counted;
}

void readiness_place_rest(struct ledger *ledger, struct counted_readiness counted)
{
    if (!ledger->switches.ring) {
        readiness_write(ledger, counted.unwritten_ns, false);
        open_switches_if_needed(ledger);
        return;
    }
    write_at(ledger, counted.unwritten_ns, is_near_wait(ledger), false);
    /* No wait follows at once to take it from, and later it would pass for a wake-up's. */
    if (!ledger->is_blocked)
        ledger->ready_paid_ns += counted.passed_ns;
}

/* It leaves the log unread: on a thread of the program's, a handler might fork meanwhile, and the
 * child has no such mapping. */
void readiness_settle(struct ledger *ledger)
{
    struct counted_readiness counted =
        take_counted(ledger, ledger->probe->read_readiness(ledger), 1);
    readiness_write(ledger, pay_for_waking(ledger, counted), true);
}
