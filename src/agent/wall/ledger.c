#include "agent/wall/ledger.h"

#include <sys/resource.h>

#include "agent/runtime/labels.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/stack.h"
#include "agent/runtime/timer.h"
#include "agent/wall/inspect.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

enum {
    /* A long wait is written in growing pieces: sudden death loses this share of it at most. */
    UNWRITTEN_SHARE = 32,
    /* Waits too short to be seen are owed to the next that is. More than this many periods of them
     * are not plausible: that is time which a hypervisor took. */
    MOST_OWED_PERIODS = 16,
    /* Less than this share of a period off the processor is no sign of waiting. */
    NOTABLE_SHARE = 16,
};

static int64_t read_cpu_ns(const struct ledger *ledger)
{
    return clock_read_ns(timer_thread_clock(ledger->subject->tid, CPU_CLOCK_EXACT));
}

void ledger_open(struct ledger *ledger, const struct thread *subject, bool has_past)
{
    *ledger = (struct ledger){ .subject = subject, .writer = subject->writer };
    ledger->writer.chunk = NULL;
    if (has_past)
        ledger->ready_paid_ns = inspect_ready_ns(subject->tid);
    ledger->cpu_ns = read_cpu_ns(ledger);
    ledger->looked_ns = clock_now_ns();
    ledger->sampled.wait_count = -1;
}

static void write_wait(struct ledger *ledger, spool_ref stack, enum wait_kind kind,
                       spool_ref labels, int64_t ns)
{
    if (ns <= 0 || !session_is_measuring())
        return;
    writer_sample(
        &ledger->writer,
        (struct sample_record){ .time_ns = ledger->looked_ns,
                                .value = ns,
                                .meter = METER_WALL,
                                .count = 1,
                                .labels = labels,
                                .stack = tree_child(ledger->writer.spool, stack,
                                                    frame_pseudo(PSEUDO_FIRST_WAIT + kind)) });
}

static void write_last_wait(struct ledger *ledger)
{
    write_wait(ledger, ledger->wait_stack, ledger->wait_kind, ledger->wait_labels,
               ledger->unwritten_ns);
    ledger->unwritten_ns = 0;
}

static void pay_last_wait(struct ledger *ledger, int64_t most_ns)
{
    int64_t ns = GREATER(LESSER(ledger->owed_ns, most_ns), 0);
    ledger->owed_ns -= ns;
    ledger->unwritten_ns += ns;
}

static void deduct_readiness(struct ledger *ledger, int64_t ns)
{
    ledger->owed_ns -= ns;
    ledger->ready_paid_ns += ns;
    ledger->sampled.off_ns += ns;
}

/* A thread that is ready to run shows no registers. It is charged where it was last seen: at its
 * last sample, or at its last wait if it has hardly run since. */
static void pay_for_readiness(struct ledger *ledger, int64_t ns, spool_ref labels)
{
    bool has_hardly_run = ledger->cpu_ns - ledger->wait_cpu_ns < session->settings.period_ns;
    if (ledger->wait_stack && !ledger->is_hidden &&
        (has_hardly_run || !ledger->subject->last_stack))
        write_wait(ledger, ledger->wait_stack, WAIT_CPU, ledger->wait_labels, ns);
    else
        write_wait(ledger, ledger->subject->last_stack, WAIT_CPU, labels, ns);
    deduct_readiness(ledger, ns);
}

/* Time that neither a look nor the kernel's count explains. Where looks fail, it is a wait. */
static void pay_unexplained(struct ledger *ledger, int64_t ns, spool_ref labels)
{
    if (ledger->is_hidden) {
        write_wait(ledger, 0, WAIT_OTHER, labels, ns);
        ledger->owed_ns -= ns;
    } else {
        pay_for_readiness(ledger, ns, labels);
    }
}

/* Returns what is left of the kernel's count for later, when that is too little for a sample. */
static int64_t pay_counted_readiness(struct ledger *ledger, int64_t least_ns, spool_ref labels)
{
    int64_t counted_ns = inspect_ready_ns(ledger->subject->tid);
    /* What a hypervisor took was paid too, but is never counted. */
    ledger->ready_paid_ns = LESSER(ledger->ready_paid_ns, counted_ns);
    int64_t ns = GREATER(LESSER(counted_ns - ledger->ready_paid_ns, ledger->owed_ns), 0);
    if (ns < least_ns)
        return ns;
    pay_for_readiness(ledger, ns, labels);
    return 0;
}

/* Returns the time since the last look, or -1 when the thread is gone. */
static int64_t read_clocks(struct ledger *ledger, bool *has_run)
{
    int64_t cpu_ns = read_cpu_ns(ledger);
    int64_t elapsed_ns = clock_now_ns() - ledger->looked_ns;
    if (cpu_ns < ledger->cpu_ns)
        return -1;
    *has_run = cpu_ns != ledger->cpu_ns;
    ledger->owed_ns += elapsed_ns - (cpu_ns - ledger->cpu_ns);
    ledger->looked_ns += elapsed_ns;
    ledger->cpu_ns = cpu_ns;
    return elapsed_ns;
}

static enum wait_kind explained(const struct ledger *ledger, enum wait_kind kind)
{
    FEATURES_CALL(explain_wait, ledger->subject, &kind);
    return kind;
}

/* False if the thread has run meanwhile, and its stack may have changed under the walk. */
static bool capture_wait(struct ledger *ledger, struct thread *watcher,
                         const struct unwind_frame *frame, enum wait_kind kind)
{
    ledger->wait_generation = stack_generation;
    spool_ref stack = stack_capture_blocked(watcher, ledger->subject, frame, &kind);
    spool_ref labels = labels_of(watcher, ledger->subject);
    enum wait_kind explained_kind = explained(ledger, kind);
    if (read_cpu_ns(ledger) != ledger->cpu_ns)
        return false;
    if (!stack)
        spool_count(ledger->writer.spool, COUNTER_LOST_SAMPLES, 1);
    ledger->wait_stack = stack;
    ledger->captured_kind = kind;
    ledger->wait_kind = explained_kind;
    ledger->wait_labels = labels;
    ledger->wait_cpu_ns = ledger->cpu_ns;
    return true;
}

/* False when the thread has ended. */
static bool look_closely(struct ledger *ledger, struct thread *watcher, int64_t elapsed_ns)
{
    int64_t period_ns = session->settings.period_ns;
    spool_ref labels = labels_of(watcher, ledger->subject);
    int64_t reserved_ns = pay_counted_readiness(ledger, period_ns / 2, labels);
    /* The wait ended at some time since the last look: halfway, for all we know. */
    if (ledger->is_blocked)
        pay_last_wait(ledger, LESSER(elapsed_ns / 2, ledger->owed_ns - reserved_ns));
    write_last_wait(ledger);

    struct unwind_frame frame;
    enum wait_kind kind;
    enum sighting sighting = inspect_thread(ledger->subject->tid, &frame, &kind);
    if (sighting == SEEN_ENDED) {
        ledger->owed_ns = 0;
        ledger->is_blocked = false;
        return false;
    }
    if (sighting == SEEN_NOTHING && !ledger->is_hidden)
        writer_note(
            &ledger->writer, true,
            "the kernel would not show where some threads were blocked, so their waits have "
            "no stacks; after a change of user or root folder, or PR_SET_DUMPABLE, that "
            "needs chiri record, run as root");
    ledger->is_hidden = sighting == SEEN_NOTHING;
    ledger->is_blocked = sighting == SEEN_BLOCKED && capture_wait(ledger, watcher, &frame, kind);
    if (ledger->is_blocked) {
        ledger->blocked_since_ns = ledger->looked_ns;
        pay_last_wait(ledger, ledger->owed_ns - reserved_ns);
    } else if (ledger->owed_ns > MOST_OWED_PERIODS * period_ns + elapsed_ns) {
        pay_unexplained(ledger, period_ns + elapsed_ns, labels);
    }
    return true;
}

static void go_on_waiting(struct ledger *ledger, int64_t elapsed_ns)
{
    enum wait_kind kind = explained(ledger, ledger->captured_kind);
    if (kind != ledger->wait_kind) {
        pay_last_wait(ledger, elapsed_ns / 2);
        write_last_wait(ledger);
        ledger->wait_kind = kind;
        elapsed_ns -= elapsed_ns / 2;
    }
    pay_last_wait(ledger, elapsed_ns);
    int64_t piece_ns = (ledger->looked_ns - ledger->blocked_since_ns) / UNWRITTEN_SHARE;
    if (ledger->unwritten_ns >= LESSER(piece_ns, NS_PER_SECOND))
        write_last_wait(ledger);
}

/* For a thread that has gone without notice: halfway since the last look, for all we know. */
static void end_last_wait(struct ledger *ledger)
{
    if (ledger->is_blocked)
        ledger->unwritten_ns += (clock_now_ns() - ledger->looked_ns) / 2;
    ledger->is_blocked = false;
    write_last_wait(ledger);
}

bool ledger_look(struct ledger *ledger, struct thread *watcher)
{
    int64_t period_ns = session->settings.period_ns;
    int64_t owed_before_ns = ledger->owed_ns;
    bool has_run;
    int64_t elapsed_ns = read_clocks(ledger, &has_run);
    if (elapsed_ns < 0) {
        end_last_wait(ledger);
        return false;
    }
    if (!session_is_measuring()) {
        ledger->owed_ns = ledger->unwritten_ns = 0;
        ledger->is_blocked = false;
    } else if (ledger->is_blocked && !has_run && ledger->wait_generation == stack_generation) {
        go_on_waiting(ledger, elapsed_ns);
    } else if (ledger->is_blocked || ledger->owed_ns - owed_before_ns > period_ns / NOTABLE_SHARE) {
        return look_closely(ledger, watcher, elapsed_ns);
    }
    return true;
}

/* Time off the processor between two samples, without a wait between them, was taken by other
 * threads or by a hypervisor. Only the subject knows that for sure, and where it was. */
void ledger_note_sample(struct ledger *ledger)
{
    int64_t off_ns = clock_now_ns() - clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t ns = off_ns - ledger->sampled.off_ns;
    ledger->sampled.off_ns = off_ns;
    struct rusage usage = { 0 };
    if (ns < session->settings.period_ns / NOTABLE_SHARE || !sandbox_allows(SANDBOX_USAGE) ||
        SYSTEM_CALL(SYS_getrusage, RUSAGE_THREAD, &usage) != 0)
        return;
    if (usage.ru_nvcsw == ledger->sampled.wait_count) {
        const struct thread *subject = ledger->subject;
        write_wait(ledger, subject->last_stack, WAIT_CPU, labels_of(current_thread, subject), ns);
        deduct_readiness(ledger, ns);
        ledger->sampled.off_ns = off_ns;
    }
    ledger->sampled.wait_count = usage.ru_nvcsw;
}

void ledger_settle(struct ledger *ledger, bool was_unwatched)
{
    bool has_run;
    int64_t elapsed_ns = read_clocks(ledger, &has_run);
    if (elapsed_ns < 0) {
        end_last_wait(ledger);
        return;
    }
    if (has_run && ledger->owed_ns > session->settings.period_ns)
        pay_counted_readiness(ledger, 1, ledger->wait_labels);
    if (ledger->is_blocked && !(was_unwatched && has_run))
        pay_last_wait(ledger, ledger->owed_ns);
    write_last_wait(ledger);
    ledger->is_blocked &= !has_run;
    int64_t rest_ns = GREATER(ledger->owed_ns, 0);
    if (was_unwatched) {
        write_wait(ledger, 0, WAIT_OTHER, 0, rest_ns);
        ledger->owed_ns -= rest_ns;
    } else {
        pay_unexplained(ledger, rest_ns, ledger->wait_labels);
    }
}

void ledger_move(struct ledger *ledger, struct spool_move *move)
{
    spool_move_writer(move, &ledger->writer);
    ledger->wait_stack = spool_move_node(move, ledger->wait_stack);
    ledger->wait_labels = spool_move_node(move, ledger->wait_labels);
}
