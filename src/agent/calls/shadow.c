#include "agent/calls/shadow.h"

#include "agent/calls/pace.h"
#include "agent/runtime/signals.h"
#include "common/base/system_call.h"

enum {
    FIRST_CALLS_BYTES = 64 * 1024,
    /* Deeper calls are still counted, all beneath one PSEUDO_OMITTED. */
    DEEPEST_PATH = 1024,
    PACES_BETWEEN_MEASUREMENTS = 1024,
};

bool shadow_is_wanted;
bool shadow_is_interpreters;

static _Atomic int64_t last_process_ticks;

static size_t calls_bytes(const struct shadow *shadow)
{
    return (size_t)(shadow->end - shadow->calls) * sizeof *shadow->calls;
}

static void look_at_session(struct shadow *shadow)
{
    shadow->changes = &session->recording->change_count;
    shadow->changes_seen = *shadow->changes;
    shadow->is_measuring = session_is_measuring() || shadow->is_calibrating;
    shadow->changes_if_usual =
        shadow->is_measuring && call_clock_source.is_counter ? (int64_t)shadow->changes_seen : -1;
}

static void restart_clock(struct shadow *shadow)
{
    look_at_session(shadow);
    shadow->pace_ticks = shadow->is_calibrating ? 1 : pace_measure();
    shadow->last_ticks = call_clock_read();
    shadow->pace_due_ticks =
        shadow->is_calibrating
            ? INT64_MAX
            : shadow->last_ticks + shadow->pace_ticks * PACES_BETWEEN_MEASUREMENTS;
}

static void forget_paths(struct shadow *shadow)
{
    /* Zeroes again, without touching the pages that never were. */
    for (size_t i = 0; i < COUNT_OF(shadow->edges); i++) {
        if (shadow->edges[i].path.values)
            shadow->edges[i].path.values = NULL;
    }
}

void shadow_reset(struct shadow *shadow)
{
    shadow->top = shadow->calls;
    shadow->context = 0;
    restart_clock(shadow);
    forget_paths(shadow);
}

void shadow_repair(struct shadow *shadow)
{
    shadow->top -= !shadow->top->path.values;
    forget_paths(shadow);
}

struct shadow *shadow_create(struct thread *thread)
{
    struct shadow *shadow = system_map_zeroes(sizeof *shadow);
    struct call *calls = shadow ? system_map_zeroes(FIRST_CALLS_BYTES) : NULL;
    if (!calls) {
        if (shadow)
            system_unmap(shadow, sizeof *shadow);
        spool_count(thread->writer.spool, COUNTER_LOST_SAMPLES, 1);
        return NULL;
    }
    calls[0] = (struct call){ .path.values = shadow->unused_values, .position = UINTPTR_MAX };
    shadow->top = shadow->calls = calls;
    shadow->end = calls + FIRST_CALLS_BYTES / sizeof *calls;
    restart_clock(shadow);
    return *shadow_slot(thread) = shadow;
}

/* The process's clock runs for all threads. Each stretch goes to the one whose event ends it. */
static int64_t share_process_time(int64_t now_ticks)
{
    int64_t last_ticks = last_process_ticks;
    while (last_ticks < now_ticks &&
           !atomic_compare_exchange_weak(&last_process_ticks, &last_ticks, now_ticks))
        continue;
    return GREATER(now_ticks - last_ticks, 0);
}

void shadow_advance_slowly(struct shadow *shadow)
{
    int64_t now_ticks = call_clock_read();
    int64_t ticks = call_clock_source.id == CLOCK_PROCESS_CPUTIME_ID
                        ? share_process_time(now_ticks)
                        : now_ticks - shadow->last_ticks;
    if (shadow->is_measuring && *shadow->changes == shadow->changes_seen)
        shadow_charge(shadow, ticks);
    shadow->last_ticks = now_ticks;
    if (now_ticks > shadow->pace_due_ticks)
        restart_clock(shadow);
    else
        look_at_session(shadow);
}

struct call_path shadow_find_path(struct thread *thread, struct shadow *shadow, frame_word word,
                                  spool_ref labels)
{
    struct spool_header *spool = thread->writer.spool;
    struct call_path caller = shadow->top->path;
    if (shadow->is_calibrating)
        return (struct call_path){ .values = shadow->unused_values, .node = caller.node + 1 };
    if (caller.depth >= DEEPEST_PATH)
        caller.node =
            tree_child(spool, shadow->calls[DEEPEST_PATH].path.node, frame_pseudo(PSEUDO_OMITTED));

    struct tally_key key = { .meter = METER_CALLS,
                             .thread = thread->writer.thread,
                             .labels = labels };
    key.stack = caller.node || caller.depth == 0 ? tree_child(spool, caller.node, word) : 0;
    struct spool_tally *tally = key.stack ? tree_tally(spool, key, CALL_VALUE_COUNT) : NULL;
    return (struct call_path){ .values = tally ? tally->values : NULL,
                               .node = key.stack,
                               .depth = LESSER(caller.depth + 1, DEEPEST_PATH) };
}

static bool grow(struct shadow *shadow)
{
    size_t depth = (size_t)(shadow->top - shadow->calls);
    uint64_t mask = signals_block_all();
    long moved = system_grow(shadow->calls, calls_bytes(shadow), 2 * calls_bytes(shadow));
    if (moved >= 0) {
        shadow->end = (struct call *)moved + 2 * (depth + 1);
        shadow->calls = (struct call *)moved;
        shadow->top = shadow->calls + depth;
    }
    signals_restore(mask);
    return moved >= 0;
}

struct call *shadow_push(struct thread *thread, struct shadow *shadow, struct call_path path,
                         int count)
{
    bool has_room = shadow_has_room(shadow) || grow(shadow);
    if (!has_room || !path.values)
        spool_count(thread->writer.spool, COUNTER_LOST_SAMPLES, 1);
    if (!has_room)
        return NULL;
    path.values = path.values ? path.values : shadow->unused_values;
    tally_add_unshared(&path.values[CALL_COUNT], count && shadow->is_measuring);
    (++shadow->top)->path = path;
    return shadow->top;
}

void shadow_destroy(struct shadow *shadow)
{
    system_unmap(shadow->calls, calls_bytes(shadow));
    system_unmap(shadow, sizeof *shadow);
}

void shadow_start_process_clock(void)
{
    last_process_ticks = call_clock_read();
}
