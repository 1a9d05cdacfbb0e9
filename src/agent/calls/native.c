/* The hooks that -finstrument-functions calls, for real and for inlined functions.
 *
 * A call's position is the stack pointer at its hook, its identity the function, and its site the
 * return address of the real frame that it is in. */
#include "agent/calls/calibration.h"
#include "agent/calls/shadow.h"
#include "agent/runtime/modules.h"

enum {
    CALIBRATION_CALLS = 256,
    LONGEST_PROLOGUE_BYTES = 256,
    LARGEST_FOREIGN_FRAME_BYTES = 1 << 20,
    ROOMY_STACK_BYTES = 16 * 1024,
};

EXPORTED void __cyg_profile_func_enter(void *function, void *site);
EXPORTED void __cyg_profile_func_exit(void *function, void *site);

static bool has_return_address_below(const struct call *call, uintptr_t limit)
{
    for (const uintptr_t *slot = (const uintptr_t *)call->position; (uintptr_t)slot < limit;
         slot++) {
        if (*slot == call->site)
            return true;
    }
    return false;
}

/* For calls with one return address at one depth: `call` is inlined into the earlier one, unless
 * that was abandoned and this is the same call again, or one through a pointer. */
static bool may_be_inlined(const struct shadow *shadow, const struct call *call)
{
    const struct call *real = shadow->top;
    for (;; real--) {
        if (real->hook_site == call->hook_site)
            return false;
        if (real[-1].site != call->site || real[-1].position != real->position)
            break;
    }
    bool is_in_own_code = call->hook_site - call->identity < LONGEST_PROLOGUE_BYTES &&
                          (real->identity < call->identity || real->identity > call->hook_site);
    return !is_in_own_code;
}

/* longjmp, and exceptions through code without clean-ups, leave calls without their exit hooks. */
static bool is_top_abandoned(const struct thread *thread, const struct shadow *shadow,
                             const struct call *call)
{
    const struct call *top = shadow->top;
    bool is_top_own = thread_stack_holds(thread, top->position, 0);
    if (!thread_stack_holds(thread, call->position, 0))
        return !is_top_own && top->position - call->position > LARGEST_FOREIGN_FRAME_BYTES;
    if (!is_top_own)
        return true;
    if (has_return_address_below(call, top->position))
        return false;
    return top->site != call->site || !may_be_inlined(shadow, call);
}

/* A call that lies as far from the same caller as one that was checked needs no check. */
static inline struct call_key key_of(const struct shadow *shadow, const struct call *call)
{
    uint64_t distance = shadow_is_empty(shadow) ? 0 : shadow->top->position - call->position;
    return (struct call_key){ { call->hook_site, call->site,
                                distance ^ shadow->top->hook_site << 20 } };
}

static inline void fill_in(struct call *top, const struct call *call)
{
    top->position = call->position;
    top->identity = call->identity;
    top->site = call->site;
    top->hook_site = call->hook_site;
}

static void count_late_calls(struct thread *thread, struct shadow *shadow, spool_ref labels)
{
    uint32_t count = atomic_exchange(&shadow->late_count, 0);
    for (uint32_t i = 0; i < LESSER(count, SHADOW_LATE_CALLS); i++) {
        struct call_path path = shadow_find_path(
            thread, shadow, modules_frame(thread, shadow->late_functions[i]), labels);
        if (path.values)
            tally_add_unshared(&path.values[CALL_COUNT], shadow->is_measuring);
    }
    if (count > SHADOW_LATE_CALLS)
        spool_count(thread->writer.spool, COUNTER_LOST_SAMPLES, count - SHADOW_LATE_CALLS);
}

/* Pushes a call that is not remembered; with NULL, only counts the late calls. */
static void learn(void *argument)
{
    struct call *call = argument;
    struct thread *thread = current_thread;
    struct shadow *shadow = shadow_of(thread);
    spool_ref labels = labels_of(thread, thread);
    count_late_calls(thread, shadow, labels);
    if (!call)
        return;
    while (!shadow_is_empty(shadow) && is_top_abandoned(thread, shadow, call))
        shadow->top--;
    struct call_path path =
        shadow_find_path(thread, shadow, modules_frame(thread, call->identity), labels);
    /* Another library may take the place of one that can be unloaded. */
    if (modules_is_permanent(call->identity))
        shadow_remember(shadow, key_of(shadow, call), labels, path);
    if (shadow_push(thread, shadow, path, 1))
        fill_in(shadow->top, call);
}

__attribute__((noinline)) static void learn_with_room(struct thread *thread, struct call *call)
{
    thread_call_with_room(thread, ROOMY_STACK_BYTES, learn, call);
}

typedef void hook_function(void *function, void *site);

static void call_hooks(hook_function *volatile enter, hook_function *volatile leave)
{
    for (int i = 0; i < CALIBRATION_CALLS; i++) {
        enter(call_hooks, NULL);
        leave(call_hooks, NULL);
    }
}

static void make_traced_calls(void)
{
    call_hooks(__cyg_profile_func_enter, __cyg_profile_func_exit);
}

/* As the hooks of libc, which the program calls when it runs alone. */
static void do_nothing(void *function, void *site)
{
    (void)function;
    (void)site;
}

static void make_bare_calls(void)
{
    call_hooks(do_nothing, do_nothing);
}

/* A signal handler has interrupted a hook, and calls a function of its own. */
static void note_late_call(uintptr_t function)
{
    struct thread *thread = current_thread;
    if (!thread || !thread->is_busy || thread->epoch != session->epoch)
        return;
    struct shadow *shadow = *shadow_slot(thread);
    uint32_t index = shadow ? shadow->late_count++ : SHADOW_LATE_CALLS;
    if (index < SHADOW_LATE_CALLS)
        shadow->late_functions[index] = function;
}

__attribute__((noinline)) static struct thread *enter_after_jump(uintptr_t position)
{
    struct thread *thread = current_thread;
    if (!thread || !thread_was_left_by_jump(thread, position))
        return NULL;
    thread->is_busy = false;
    thread = thread_enter_at(position);
    if (thread && shadow_of(thread))
        shadow_repair(shadow_of(thread));
    return thread;
}

static inline struct thread *enter_hook(uintptr_t position)
{
    struct thread *thread = thread_enter_at(position);
    return LIKELY(thread) ? thread : enter_after_jump(position);
}

void __cyg_profile_func_enter(void *function, void *site)
{
    if (!shadow_is_wanted || shadow_is_interpreters)
        return;
    if (UNLIKELY(!atomic_load_explicit(&calibration_is_done, memory_order_relaxed)))
        calibration_run(make_traced_calls, calibration_time(make_bare_calls));
    struct thread *thread = enter_hook((uintptr_t)__builtin_dwarf_cfa());
    if (!thread) {
        note_late_call((uintptr_t)function);
        return;
    }
    struct shadow *shadow = shadow_of(thread);
    if (LIKELY(shadow)) {
        struct call call = {
            .position = (uintptr_t)__builtin_dwarf_cfa(),
            .identity = (uintptr_t)function,
            .site = (uintptr_t)site,
            .hook_site = (uintptr_t)__builtin_return_address(0),
        };
        shadow_advance(shadow);
        struct call_key key = key_of(shadow, &call);
        spool_ref labels = labels_of(thread, thread);
        const struct call_edge *edge = shadow_edge(shadow, key, labels);
        if (LIKELY(shadow_edge_matches(shadow, edge, key, labels) && shadow_has_room(shadow))) {
            fill_in(shadow_push_edge(shadow, edge), &call);
        } else {
            struct call unknown = call;
            learn_with_room(thread, &unknown);
        }
    }
    thread_leave(thread);
}

void __cyg_profile_func_exit(void *function, void *site)
{
    if (!shadow_is_wanted || shadow_is_interpreters)
        return;
    struct thread *thread = enter_hook((uintptr_t)__builtin_dwarf_cfa());
    if (!thread)
        return;
    struct shadow *shadow = shadow_of(thread);
    if (LIKELY(shadow)) {
        shadow_advance(shadow);
        if (UNLIKELY(atomic_load_explicit(&shadow->late_count, memory_order_relaxed)))
            learn_with_room(thread, NULL);
        struct call *call = shadow->top;
        while (call > shadow->calls &&
               (call->identity != (uintptr_t)function || call->site != (uintptr_t)site))
            call--;
        if (call > shadow->calls)
            shadow->top = call - 1;
    }
    thread_leave(thread);
}
