/* -m objects, on the collector's events, which leave JIT code alone.
 *
 * Ruby runs one such hook at a time: under the GVL, and with Ractors under the lock of the VM. The
 * rest of this folder relies on that. Sessions start and stop without either, so they only leave
 * word for the hook. */
#include "agent/ruby/allocations/feature.h"

#include "agent/ruby/allocations/births.h"
#include "agent/ruby/allocations/census.h"
#include "agent/ruby/allocations/classes.h"
#include "agent/ruby/allocations/collector.h"
#include "agent/ruby/allocations/gap.h"
#include "agent/ruby/allocations/odds.h"
#include "agent/ruby/api.h"
#include "agent/ruby/interrupts.h"
#include "agent/ruby/machine_stack.h"
#include "agent/ruby/vm.h"
#include "agent/runtime/replacement.h"
#include "common/spool/objects.h"

enum stage {
    STAGE_OFF,
    STAGE_WANTED, /* the census is still that of an earlier spool */
    STAGE_COUNTING,
    STAGE_COLLECTING, /* for the last time */
};

static _Atomic(enum stage) stage;
static bool is_hooked;
/* Before 4.0, each Ractor has its own hooks, the end of one takes the events from all others, and
 * in 3.1 it crashes if there is a hook. */
static bool stops_at_ractor;

static void follow_stage(void *unused);
static struct ruby_job job = { .run = follow_stage };
static ruby_event_hook on_new_object, on_collection, on_raise;

static bool advance(enum stage from, enum stage to)
{
    return atomic_compare_exchange_strong(&stage, &from, to);
}

static void add_hook(ruby_event_hook *hook, uint32_t events)
{
    ruby_api.rb_add_event_hook2(hook, events, ruby_api.nil, HOOK_IS_SAFE | HOOK_TAKES_RAW_EVENT);
}

static void unhook(void)
{
    if (is_hooked) {
        gap_close();
        ruby_api.rb_remove_event_hook(on_new_object);
        ruby_api.rb_remove_event_hook(on_collection);
        ruby_api.rb_remove_event_hook(on_raise);
    }
    is_hooked = false;
    census_clear();
}

__attribute__((noinline)) static void give_up(uint32_t reason)
{
    struct thread *thread = stage != STAGE_OFF ? thread_enter() : NULL;
    if (thread) {
        writer_add(&thread->writer, reason, "", 0, NULL, 0);
        stage = STAGE_OFF;
        thread_leave(thread);
    }
    unhook();
}

/* For a hook that does not find STAGE_COUNTING. Returns whether it is to count all the same. */
__attribute__((noinline)) static bool begin_counting(void)
{
    if (stage == STAGE_OFF)
        ruby_job_trigger(&job);
    struct thread *thread = stage == STAGE_WANTED ? thread_enter() : NULL;
    if (!thread)
        return false;
    census_clear();
    odds_start(&session->settings);
    ruby_vm_describe(thread);
    bool has_begun = advance(STAGE_WANTED, STAGE_COUNTING);
    thread_leave(thread);
    return has_begun;
}

static inline bool is_counting(void)
{
    return atomic_load_explicit(&stage, memory_order_relaxed) == STAGE_COUNTING;
}

static void add_object(void *event)
{
    census_add(current_thread, event);
}

/* This hook cannot raise the overflow early, as that of calls does. It takes itself off, and a job
 * puts it back at the first safe point that has room. */
__attribute__((noinline)) static void count_on_short_stack(const struct ruby_event *event,
                                                           enum machine_stack_room room)
{
    struct thread *thread = is_counting() || begin_counting() ? thread_enter() : NULL;
    if (!thread) {
        if (room == STACK_ROOM_NONE && stage == STAGE_OFF)
            unhook();
        return;
    }
    if (is_counting() && odds_pick() && session_is_measuring())
        thread_call_with_room(thread, MACHINE_STACK_PLENTY_BYTES, add_object, (void *)event);
    if (room == STACK_ROOM_NONE) {
        ruby_api.rb_remove_event_hook(on_new_object);
        gap_open(thread, &job);
    }
    thread_leave(thread);
}

static void on_new_object(ruby_value unused, const struct ruby_event *event)
{
    (void)unused;
    enum machine_stack_room room = machine_stack_room();
    if (UNLIKELY(room != STACK_ROOM_PLENTY)) {
        count_on_short_stack(event, room);
    } else if ((LIKELY(is_counting()) || begin_counting()) && odds_pick()) {
        struct thread *thread = thread_enter();
        if (LIKELY(thread)) {
            if (LIKELY(is_counting() && session_is_measuring())) {
                replacement_poll(thread, METER_BIT(METER_OBJECTS));
                census_add(thread, event);
            }
            thread_leave(thread);
        }
    }
    if (stops_at_ractor && UNLIKELY(classes_is_ractor(event->object)))
        give_up(RECORD_OBJECTS_MET_RACTOR);
}

static inline void on_free_object(ruby_value object)
{
    uint32_t birth = births_take(object);
    struct thread *thread = birth ? thread_enter() : NULL;
    if (!thread)
        return;
    if (LIKELY(is_counting()))
        census_subtract(thread, birth, object);
    thread_leave(thread);
}

static void on_collection(ruby_value unused, const struct ruby_event *event)
{
    (void)unused;
    if (LIKELY(event->kind == EVENT_FREE_OBJECT)) {
        on_free_object(event->object);
        return;
    }
    census_forget_addresses();
    gap_trigger_closer(); /* sooner than the next tick, and for a process without timers */
}

/* A job is triggered for one fiber, which may die of the overflow before its next safe point. */
static void on_raise(ruby_value unused, const struct ruby_event *event)
{
    (void)unused, (void)event;
    gap_trigger_closer();
}

static void count_if_ractor(ruby_value object, void *count)
{
    *(size_t *)count += classes_is_ractor(object);
}

/* One that has ended counts until it is collected. */
static bool has_other_ractors(void)
{
    size_t count = 0;
    collector_visit(count_if_ractor, &count);
    return count > 1;
}

static ruby_value prepare_and_hook(ruby_value unused)
{
    (void)unused;
    if (!ruby_api.rb_add_event_hook2 || !ruby_api.rb_remove_event_hook || !census_prepare())
        return false;
    stops_at_ractor = ruby_vm.target.layout.major < 4;
    if (stops_at_ractor && has_other_ractors()) {
        give_up(RECORD_OBJECTS_MET_RACTOR);
    } else if (!is_hooked) {
        add_hook(on_new_object, EVENT_NEW_OBJECT);
        add_hook(on_collection, EVENT_FREE_OBJECT | EVENT_END_OF_MARKING);
        add_hook(on_raise, EVENT_RAISE);
        is_hooked = true;
    }
    return true;
}

static void explain_refusal(void)
{
    struct thread *thread = thread_enter();
    if (thread) {
        writer_note(&thread->writer, true,
                    "this Ruby's objects cannot be counted, because chiri does not know its frames "
                    "or its collector; use Ruby 3.1 to 4.0");
        thread_leave(thread);
    }
}

/* What the VM allocates meanwhile is not the program's, should -m heap be recording too. */
static void hook(void)
{
    struct thread *self = thread_self();
    if (self)
        self->is_doing_own_work = true;
    if (!ruby_vm_is_readable() || !ruby_call_uninterrupted(prepare_and_hook, 0))
        explain_refusal();
    if (self)
        self->is_doing_own_work = false;
}

/* With the GVL, at a safe point. */
static void follow_stage(void *unused)
{
    (void)unused;
    if (stage == STAGE_OFF)
        unhook();
    else if (!is_hooked)
        hook();
    else if (machine_stack_room() == STACK_ROOM_PLENTY && gap_close())
        add_hook(on_new_object, EVENT_NEW_OBJECT);
}

static void on_vm_ready(void)
{
    ruby_job_prepare(&job);
    follow_stage(NULL);
}

/* With the GVL. A collection may run finalizers, and so any Ruby code and other threads: it cannot
 * be inside the agent, and afterwards the session may be another. */
static ruby_value find_what_is_retained(ruby_value unused)
{
    struct thread *self = thread_self();
    if (!self || !advance(STAGE_COUNTING, STAGE_COLLECTING))
        return unused;
    gap_close();
    self->is_doing_own_work = true;
    collector_collect();
    struct thread *thread = thread_enter();
    if (thread && advance(STAGE_COLLECTING, STAGE_OFF)) {
        census_settle(thread);
        unhook();
    }
    if (thread)
        thread_leave(thread);
    self->is_doing_own_work = false;
    return unused;
}

static void on_vm_ending(void)
{
    find_what_is_retained(0);
    unhook();
}

/* A VM that starts later is the client's to see. The child of a fork has the hook already. */
static bool start(const struct recording_settings *settings, bool is_forked)
{
    if (!(settings->meters & METER_BIT(METER_OBJECTS)))
        return false;
    stage = STAGE_WANTED;
    if (is_forked)
        return true;
    if (ruby_vm.state == RUBY_VM_STARTING)
        ruby_vm_attach_soon();
    else if (ruby_vm_is_ready() && ruby_api.ruby_native_thread_p())
        ruby_job_trigger(&job);
    return true;
}

static void go_on_after_snapshot(void *unused)
{
    (void)unused;
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    if (is_counting())
        census_unsettle(thread);
    thread_leave(thread);
}

/* The GVL is kept while the snapshot is saved, so the job runs after that. */
static ruby_value settle_for_snapshot(ruby_value unused)
{
    static struct ruby_job afterwards = { .run = go_on_after_snapshot };
    struct thread *self = thread_self();
    if (!self || !is_counting())
        return unused;
    self->is_doing_own_work = true;
    collector_collect();
    struct thread *thread = thread_enter();
    if (thread && is_counting()) {
        census_settle(thread);
        ruby_job_prepare(&afterwards);
        ruby_job_trigger(&afterwards);
    }
    if (thread)
        thread_leave(thread);
    self->is_doing_own_work = false;
    return unused;
}

/* Ruby drops an interrupt that lands in a finalizer. */
static void collect_if_possible(ruby_value (*collect)(ruby_value unused))
{
    if (is_hooked && ruby_api.ruby_thread_has_gvl_p() && !ruby_api.rb_during_gc())
        ruby_call_uninterrupted(collect, 0);
}

static void before_stop(void)
{
    collect_if_possible(find_what_is_retained);
}

static void before_snapshot(void)
{
    collect_if_possible(settle_for_snapshot);
}

/* If the hook is still there, the next object has it removed. */
static void stop(struct thread *thread)
{
    (void)thread;
    stage = STAGE_OFF;
}

static const struct feature objects_feature = {
    .id = FEATURE_OBJECTS,
    .start = start,
    .before_stop = before_stop,
    .before_snapshot = before_snapshot,
    .stop = stop,
    .move = census_move,
    .thread_start = gap_start_ticks,
    .thread_end = gap_end_ticks,
    .on_signal = gap_on_signal,
    .pause_signals = gap_pause_ticks,
    .resume_signals = gap_start_ticks,
};
REGISTRY_ADD(chiri_features, objects_feature);

const struct ruby_client ruby_objects_client = { .ready = on_vm_ready, .ending = on_vm_ending };
