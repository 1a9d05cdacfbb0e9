#include "agent/wall/probe.h"

#include "agent/runtime/labels.h"
#include "agent/runtime/memory.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/stack.h"
#include "agent/runtime/timer.h"
#include "agent/wall/inspect.h"
#include "common/base/clock.h"
#include "common/wall/contended.h"

static bool read_copied(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    return memory_copy(address, into, size);
}

struct contended_mutexes probe_contended;
struct stack_window probe_memory = { .read_outside = read_copied };

static struct watch *watch_of(struct ledger *ledger)
{
    return (struct watch *)((char *)ledger - offsetof(struct watch, ledger));
}

static bool is_measuring(struct ledger *ledger)
{
    (void)ledger;
    return session_is_measuring();
}

static bool read_clocks(struct ledger *ledger, struct thread_clocks *clocks)
{
    clockid_t clock = timer_thread_clock(watch_of(ledger)->subject->tid, CPU_CLOCK_EXACT);
    *clocks = (struct thread_clocks){ clock_read_ns(clock) };
    return true;
}

static struct readiness read_readiness(struct ledger *ledger)
{
    return inspect_readiness(watch_of(ledger)->subject->tid);
}

static void open_switches(struct ledger *ledger)
{
    if (session->settings.source != SOURCE_TIMER && sandbox_allows(SANDBOX_PERF))
        switches_open(&ledger->switches, watch_of(ledger)->subject->tid);
}

static enum sighting inspect(struct ledger *ledger, struct blocked_call *call)
{
    return inspect_thread(watch_of(ledger)->subject->tid, call);
}

static spool_ref capture(struct ledger *ledger, struct blocked_call *call)
{
    struct watch *watch = watch_of(ledger);
    watch->stack_generation = stack_generation;
    blocked_call_classify(call, &probe_memory);
    struct unwind_frame frame = { call->pc, call->sp, .is_interrupted = true };
    return stack_capture_blocked(current_thread, watch->subject, &frame, &call->kind);
}

static uint32_t find_holder(const struct wait *wait)
{
    for (struct watch *watch = watches_first(); watch && wait->holder_handle; watch = watch->next) {
        if (watch->tid && thread_handle_is_near(wait->holder_handle, watch->thread_pointer))
            return watch->tid;
    }
    return wait->holder_tid;
}

static bool is_blocked(uint32_t tid, int64_t now_ns)
{
    static struct holder_sighting last;
    struct blocked_call call;
    if (!holder_sighting_holds(&last, tid, now_ns))
        last = (struct holder_sighting){ tid, inspect_thread(tid, &call) == SEEN_BLOCKED, now_ns };
    return last.is_blocked;
}

static struct wait_frame explain(struct ledger *ledger, const struct blocked_call *call)
{
    const struct thread *subject = watch_of(ledger)->subject;
    struct wait wait = blocked_call_wait(call, &probe_memory);
    contended_add(&probe_contended, call, ledger->looked_ns);
    FEATURES_CALL(explain_wait, subject, &wait);
    uint32_t holder = find_holder(&wait);
    if (!holder)
        return (struct wait_frame){ wait.kind };
    return wait_with_holder(call, &wait, holder, is_blocked(holder, ledger->looked_ns));
}

static spool_ref read_labels(struct ledger *ledger)
{
    return labels_of(current_thread, watch_of(ledger)->subject);
}

static spool_ref last_stack(struct ledger *ledger)
{
    return watch_of(ledger)->subject->last_stack;
}

static struct spool_writer *writer(struct ledger *ledger)
{
    return &watch_of(ledger)->writer;
}

static const struct ledger_probe probe = {
    .is_measuring = is_measuring,
    .read_clocks = read_clocks,
    .read_readiness = read_readiness,
    .open_switches = open_switches,
    .inspect = inspect,
    .capture = capture,
    .explain = explain,
    .read_labels = read_labels,
    .last_stack = last_stack,
    .writer = writer,
};

void probe_open(struct watch *watch, const struct thread *subject, bool has_past)
{
    watch->subject = subject;
    watch->thread_pointer = subject->thread_pointer;
    watch->writer = subject->writer;
    watch->writer.chunk = NULL;
    watch->ledger = (struct ledger){ &probe, session->settings.period_ns };
    ledger_open(&watch->ledger, has_past);
}

bool probe_look(struct watch *watch)
{
    watch->ledger.is_outdated =
        watch->ledger.is_blocked && watch->stack_generation != stack_generation;
    return ledger_look(&watch->ledger);
}

bool probe_lies_still(struct watch *watch)
{
    struct thread_clocks clocks;
    return watch->subject && watch->ledger.is_blocked &&
           watch->stack_generation == stack_generation && read_clocks(&watch->ledger, &clocks) &&
           clocks.cpu_ns == watch->ledger.clocks.cpu_ns;
}

void probe_move(struct watch *watch, struct spool_move *move)
{
    spool_move_writer(move, &watch->writer);
    watch->ledger.wait_stack = spool_move_node(move, watch->ledger.wait_stack);
    watch->ledger.wait_labels = spool_move_node(move, watch->ledger.wait_labels);
}
