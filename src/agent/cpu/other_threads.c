#include "agent/cpu/other_threads.h"

#include "agent/cpu/state.h"
#include "common/base/private_files.h"

enum {
    GAP_MS = 250,
    GAP_PER_THREAD_US = 1000, /* a thousand times what it takes to read one's clock */
    NOTABLE_MS = 50,
    NOTABLE_PERCENT = 5,
};

static int64_t start_ns;         /* the process's clock, without the agent's own threads */
static _Atomic int64_t ended_ns; /* used by the threads that have left */
static _Atomic int64_t due_ns;
static _Atomic int64_t counted_helpers_ns;

/* These are for the thread that holds is_settling. */
static atomic_flag is_settling;
static struct spool_writer writer;
static int64_t written_ns;
static bool has_warned;

static int64_t agent_threads_ns(void)
{
    int64_t ns = private_files_helper_ns();
    FEATURES_CALL(add_own_cpu_time, &ns);
    return ns;
}

void other_threads_start(void)
{
    start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - agent_threads_ns();
    ended_ns = written_ns = 0;
    counted_helpers_ns = private_files_helper_ns();
    due_ns = clock_now_ns() + GAP_MS * NS_PER_MS;
    writer.spool = NULL;
    has_warned = false;
    atomic_flag_clear(&is_settling);
}

/* The clock of a thread that has gone without notice reads 0. */
static int64_t covered_ns(struct thread *thread)
{
    const struct cpu_state *state = state_of(thread);
    int64_t clock_ns = read_clock(thread, CPU_CLOCK_EXACT);
    return GREATER(clock_ns, state->account.read.exact_ns) - state->covered_from_ns;
}

void other_threads_note_end(struct thread *thread)
{
    const struct cpu_state *state = state_of(thread);
    int64_t ns = covered_ns(thread);
    ended_ns += ns;
    int64_t helpers_ns = private_files_helper_ns();
    spool_count(thread->writer.spool, COUNTER_SETUP_NS,
                state->covered_from_ns + ns - state->account.read.exact_ns + helpers_ns -
                    atomic_exchange(&counted_helpers_ns, helpers_ns));
}

static void write_up_to(struct thread *thread, int64_t others_ns, int64_t process_ns)
{
    if (!writer.spool) {
        writer_open(&writer, thread->writer.spool, &session->settings);
        writer_describe_thread(&writer, 0, "[other threads]");
    }
    spool_ref stack = tree_child(writer.spool, 0, frame_pseudo(PSEUDO_UNSAMPLED));
    writer_sample(&writer, (struct sample_record){ .time_ns = clock_now_ns(),
                                                   .value = others_ns - written_ns,
                                                   .meter = METER_CPU,
                                                   .stack = stack });
    written_ns = others_ns;
    if (has_warned || others_ns < NOTABLE_MS * NS_PER_MS ||
        others_ns < process_ns / 100 * NOTABLE_PERCENT)
        return;
    has_warned = true;
    if (!writer.spool->is_from_start)
        writer_note(&writer, true,
                    "[unsampled] is CPU time without stacks: an agent that was loaded late misses "
                    "some new threads, such as Ractors before Ruby 3.2, and chiri record does not; "
                    "for the start and end of threads and libc's workers, use --source kernel");
    else
        writer_note(
            &writer, false,
            "[unsampled] is CPU time that no clock of the agent's saw: the start and end of "
            "threads, and threads that it cannot enter, such as libc's workers and raw "
            "clones; --source kernel has their stacks");
}

/* The order of the readings lets a thread that runs on or ends meanwhile make the result only too
 * small, which the next time puts right. */
static int64_t measure_ns(const struct thread *thread, int64_t *process_ns)
{
    *process_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
    int64_t ns = *process_ns - agent_threads_ns();
    int64_t gap_ns = GAP_MS * NS_PER_MS;
    for (struct thread *other = threads_first(); other; other = other->next) {
        if (other->epoch == thread->epoch) {
            ns -= covered_ns(other);
            gap_ns += GAP_PER_THREAD_US * NS_PER_US;
        }
    }
    due_ns = clock_now_ns() + gap_ns;
    return ns - ended_ns;
}

void other_threads_skip(struct thread *thread)
{
    int64_t process_ns;
    int64_t ns = measure_ns(thread, &process_ns);
    start_ns += GREATER(ns, 0);
}

/* What falls in a pause cannot be told from the rest. */
void other_threads_settle(struct thread *thread)
{
    if (session->recording->was_paused || !session_is_measuring() ||
        atomic_flag_test_and_set(&is_settling))
        return;
    int64_t process_ns;
    int64_t others_ns = measure_ns(thread, &process_ns);
    if (others_ns - written_ns >= GREATER(session->settings.period_ns, NS_PER_MS))
        write_up_to(thread, others_ns, process_ns);
    atomic_flag_clear(&is_settling);
}

/* In a session that began late, a thread may yet join and bring its time with it. */
void other_threads_settle_if_due(struct thread *thread)
{
    if (thread->writer.spool->is_from_start && clock_now_ns() > due_ns)
        other_threads_settle(thread);
}

void other_threads_move(struct spool_move *move)
{
    spool_move_writer(move, &writer);
}
