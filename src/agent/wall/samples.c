#include "agent/wall/samples.h"

#include <sys/resource.h>

#include "agent/runtime/sandbox.h"
#include "agent/runtime/stack.h"
#include "agent/wall/probe.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"
#include "common/wall/contended.h"
#include "common/wall/readiness.h"

void samples_note_readiness(struct ledger *ledger, struct sampled_clocks *sampled)
{
    int64_t off_ns = clock_now_ns() - clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t ns = off_ns - ledger->readiness_ns - sampled->off_ns;
    struct rusage usage = { 0 };
    if (ns >= ledger->period_ns / NOTABLE_SHARE && sandbox_allows(SANDBOX_USAGE) &&
        SYSTEM_CALL(SYS_getrusage, RUSAGE_THREAD, &usage) == 0) {
        if (usage.ru_nvcsw + 1 == sampled->wait_count)
            readiness_note(ledger, ns);
        sampled->wait_count = usage.ru_nvcsw + 1;
    }
    sampled->off_ns = off_ns - ledger->readiness_ns;
}

/* It takes a stack of its own, since not every signal has brought a sample. */
void samples_note_holding(struct thread *thread, const struct contended_mutexes *mutexes,
                          const ucontext_t *context)
{
    if (LIKELY(!mutexes->addresses[0]) || !session_is_measuring())
        return;
    int64_t now_ns = clock_now_ns();
    if (!contended_is_held_by(mutexes, &probe_memory, thread->tid, now_ns))
        return;
    struct unwind_frame frame;
    unwind_frame_from_context(&frame, context);
    spool_ref last_stack = thread->last_stack;
    spool_ref stack = stack_push(thread, stack_capture(thread, thread, &frame),
                                 frame_make(FRAME_PSEUDO, PSEUDO_HOLDING));
    thread->last_stack = last_stack;
    if (stack)
        writer_sample(
            &thread->writer,
            (struct sample_record){ .time_ns = now_ns, .meter = METER_WALL, .stack = stack });
}
