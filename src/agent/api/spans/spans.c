#include "agent/api/spans/spans.h"

#include "agent/api/spans/account.h"
#include "agent/runtime/labels.h"
#include "common/base/clock.h"

struct spans_state {
    _Atomic uint64_t innermost; /* another thread that ends it writes this too */
    _Atomic uint64_t outermost_lanes;
    uint32_t pool_hint;
};

static struct spans_state *state_of(struct thread *thread)
{
    return THREAD_STATE(thread, FEATURE_SPANS, struct spans_state);
}

static void set_label(struct thread *thread, const struct open_span *span)
{
    int slot = labels_own_slots[OWN_LABEL_SPAN];
    if (slot >= 0)
        thread->labels[slot] = span ? span->path->text : NULL;
}

static void make_innermost(struct thread *thread, uint64_t handle)
{
    const struct open_span *span = pool_find(handle);
    atomic_store_explicit(&state_of(thread)->innermost, span ? handle : 0, memory_order_relaxed);
    set_label(thread, span);
}

static bool prepare(void)
{
    return pool_prepare() && paths_prepare() &&
           labels_take_own_slot(OWN_LABEL_SPAN, account_label_key());
}

static void set_path(struct thread *thread, struct open_span *span, struct span_path *path,
                     const char *name)
{
    span->path = path;
    if (UNLIKELY(path->is_lumped)) {
        text_copy(span->own_name, sizeof span->own_name, name);
        account_warn(thread, WARNING_NAMES);
    }
}

/* NULL if the span around it has ended. */
static _Atomic uint64_t *lanes_inside(struct thread *thread, uint64_t outer_handle)
{
    struct open_span *outer = pool_find(outer_handle);
    return outer ? &outer->inner_lanes : outer_handle ? NULL : &state_of(thread)->outermost_lanes;
}

uint64_t spans_begin(struct thread *thread, struct span_step step)
{
    struct spans_state *state = state_of(thread);
    uint64_t outer_handle = state->innermost;
    const struct open_span *outer = pool_find(outer_handle);
    outer_handle = outer ? outer_handle : 0;
    _Atomic uint64_t *lanes = lanes_inside(thread, outer_handle);
    uint64_t taken = lanes ? *lanes : UINT64_MAX;
    uint64_t lane_bit = ~taken & (taken + 1);
    step.lane = lane_bit ? __builtin_ctzll(lane_bit) : SPAN_LANES - 1;
    struct span_path *path = prepare() ? paths_find(outer ? outer->path : NULL, step) : NULL;
    bool has_evicted = false;
    struct open_span *span = path ? pool_take(&state->pool_hint, &has_evicted) : NULL;
    if (UNLIKELY(!span || has_evicted))
        account_warn(thread, path ? WARNING_OPEN_SPANS : WARNING_NO_MEMORY);
    if (!span)
        return 0;
    set_path(thread, span, path, step.name);
    span->outer = outer_handle;
    span->lane_bit = lane_bit;
    atomic_store_explicit(&span->inner_lanes, 0, memory_order_relaxed);
    if (lanes)
        *lanes |= lane_bit;
    span->thread = thread;
    span->thread_number = thread->writer.thread;
    span->written_bytes = account_written_bytes(thread);
    span->inner_name_count = 0;
    uint64_t handle = span->handle;
    make_innermost(thread, handle);
    span->began_ns = clock_now_ns();
    return handle;
}

/* Lists the thread's open spans inside that of `handle`, the innermost first. Returns their number,
 * or -1 if the thread is not in that span. */
static int list_inner(struct thread *thread, uint64_t handle,
                      struct open_span *inner[static SPAN_MOST_DEPTH])
{
    int count = 0;
    for (uint64_t next = state_of(thread)->innermost; next != handle;
         next = inner[count++]->outer) {
        if (count == SPAN_MOST_DEPTH || !(inner[count] = pool_find(next)))
            return -1;
    }
    return count;
}

void spans_rename(struct thread *thread, uint64_t handle, const char *name)
{
    struct open_span *span = pool_find(handle);
    struct span_path *path =
        span ? paths_find(span->path->outer, paths_step(span->path, name)) : NULL;
    if (!path)
        return;
    if (path != span->path)
        account_for_renaming(thread, span, path);
    set_path(thread, span, path, name);
    struct open_span *inner[SPAN_MOST_DEPTH];
    for (int i = list_inner(thread, handle, inner); i-- > 0 && path;) {
        path = paths_find(path, paths_step(inner[i]->path, inner[i]->path->name));
        inner[i]->path = path ? path : inner[i]->path;
    }
    make_innermost(thread, state_of(thread)->innermost);
}

static void restore_own_name(struct thread *thread, struct open_span *span)
{
    struct span_path *path =
        paths_find_in_reserve(span->path->outer, paths_step(span->path, span->own_name));
    if (path) {
        account_for_renaming(thread, span, path);
        span->path = path;
    }
}

/* The thread that began it may be doing anything meanwhile, or have ended. */
static void leave_on_other_thread(const struct open_span *span, uint64_t handle)
{
    const struct open_span *outer = pool_find(span->outer);
    struct thread *other = span->thread;
    if (other && atomic_compare_exchange_strong(&state_of(other)->innermost, &handle, span->outer))
        set_label(other, outer);
}

void spans_end(struct thread *thread, uint64_t handle)
{
    int64_t now_ns = clock_now_ns();
    struct open_span *inner[SPAN_MOST_DEPTH];
    /* Those inside it may never end: a jump may have left them. */
    bool is_inside = list_inner(thread, handle, inner) >= 0;
    struct open_span *span = pool_close(handle);
    if (!span)
        return;
    int64_t duration_ns = GREATER(now_ns - span->began_ns, 0);
    _Atomic uint64_t *lanes = lanes_inside(span->thread, span->outer);
    if (lanes)
        *lanes &= ~span->lane_bit;
    if (span->thread != thread)
        leave_on_other_thread(span, handle);
    if (session_is_measuring() && labels_are_wanted(thread)) {
        if (UNLIKELY(span->path->is_lumped) && account_deserves_name(span->path, duration_ns))
            restore_own_name(thread, span);
        set_label(thread, span);
        account_for_span(thread, span, duration_ns);
    }
    make_innermost(thread, is_inside ? span->outer : state_of(thread)->innermost);
    pool_release(span, &state_of(thread)->pool_hint);
}

uint64_t spans_switch(struct thread *thread, uint64_t handle)
{
    uint64_t before = state_of(thread)->innermost;
    make_innermost(thread, handle);
    return before;
}

/* The spans that are open belong to the session before, or to the parent of a fork. */
static bool start(const struct recording_settings *settings, bool is_forked)
{
    (void)settings, (void)is_forked;
    for (struct thread *thread = threads_first(); thread; thread = thread->next)
        set_label(thread, NULL);
    pool_forget();
    paths_forget();
    account_reset();
    return true;
}

static void move(struct spool_move *spools)
{
    (void)spools;
    account_reset();
}

static const struct feature spans_feature = { .id = FEATURE_SPANS, .start = start, .move = move };
REGISTRY_ADD(chiri_features, spans_feature);
