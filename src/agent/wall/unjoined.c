#include "agent/wall/unjoined.h"

#include "agent/runtime/memory.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/tasks.h"
#include "agent/wall/inspect.h"
#include "agent/wall/probe.h"
#include "common/base/system_call.h"

/* A thread that has ended unnoticed makes the count of threads agree while one is missing. */
enum { SEARCHES_BETWEEN_LISTINGS = 64 };

struct stand_in {
    const struct thread *own_state; /* from an earlier session or its labels; or NULL */
    struct thread *state;           /* only the fields before `memo`: it never walks a stack */
};

static _Atomic int64_t unjoined_count;
static int64_t ignored_count; /* the watcher, the kernel's workers, and a first thread that ended */
static uint32_t search_count;
/* glibc gives the kernel each thread's list of robust mutexes, which lies at this distance from its
 * thread pointer. 0 when that is not known. */
static intptr_t robust_list_offset;

static uintptr_t robust_list_of(uint32_t tid)
{
    uintptr_t head = 0;
    size_t size;
    if (sandbox_allows(SANDBOX_TASK_LIST))
        SYSTEM_CALL(SYS_get_robust_list, tid, &head, &size);
    return head;
}

static struct stand_in *create_stand_in(void)
{
    size_t alignment = _Alignof(struct thread);
    struct stand_in *stand_in =
        memory_take(sizeof *stand_in + alignment + offsetof(struct thread, memo));
    if (stand_in)
        stand_in->state = (struct thread *)align_up((uintptr_t)(stand_in + 1), alignment);
    return stand_in;
}

static const struct thread *find_own_state(uint32_t tid)
{
    const struct thread *thread = threads_first();
    while (thread && (!thread->is_claimed || thread->tid != tid))
        thread = thread->next;
    return thread;
}

static bool open_ledger(struct watch *watch)
{
    struct task_facts facts;
    if (!inspect_task(watch->tid, &facts))
        return false;
    watch->stand_in = watch->stand_in ? watch->stand_in : create_stand_in();
    if (!watch->stand_in) {
        spool_count(session->spool, COUNTER_LOST_THREADS, 1);
        return false;
    }
    struct thread *state = watch->stand_in->state;
    memset(state, 0, offsetof(struct thread, memo));
    state->tid = watch->tid;
    uintptr_t robust_list = robust_list_offset ? robust_list_of(state->tid) : 0;
    state->thread_pointer = robust_list ? robust_list - (uintptr_t)robust_list_offset : 0;
    writer_open(&state->writer, session->spool, &session->settings);
    writer_describe_thread(&state->writer, state->tid, facts.name);
    watch->stand_in->own_state = find_own_state(state->tid);
    probe_open(watch, state, true);
    return true;
}

void unjoined_free(struct watch *watch)
{
    unjoined_count--;
    watches_free(watch);
}

/* A thread that joins claims its watch and then looks for this one, and this does the reverse, so
 * at least one of the two sees the other. */
static bool add_thread(uint32_t tid, void *is_at_start)
{
    struct task_facts facts;
    if (watches_find(tid, NULL))
        return true;
    if (!inspect_task(tid, &facts)) {
        ignored_count++;
        return true;
    }
    struct watch *watch = watches_claim(tid);
    if (!watch)
        return false;
    watch->is_unjoined = true;
    unjoined_count++;
    if (watches_find(tid, watch) || (is_at_start && !open_ledger(watch)))
        unjoined_free(watch);
    else
        watches_release(watch);
    return true;
}

void unjoined_begin(bool may_have_others)
{
    unjoined_count = 0;
    ignored_count = 1;
    uintptr_t own_list = robust_list_of(0);
    robust_list_offset =
        own_list ? (intptr_t)(own_list - (uintptr_t)__builtin_thread_pointer()) : 0;
    if (may_have_others)
        tasks_visit_others(add_thread, &may_have_others);
}

static void confirm_new_threads(void)
{
    for (struct watch *watch = watches_first(); watch && unjoined_count > 0; watch = watch->next) {
        if (!watch->is_unjoined || !watches_try_to_hold(watch))
            continue;
        if (watch->is_unjoined && !watch->subject && !open_ledger(watch))
            unjoined_free(watch);
        else
            watches_release(watch);
    }
}

void unjoined_search(void)
{
    confirm_new_threads();
    if (++search_count % SEARCHES_BETWEEN_LISTINGS != 0 &&
        tasks_count() == watches_count() + ignored_count)
        return;
    ignored_count = 1;
    tasks_visit_others(add_thread, NULL);
}

bool unjoined_prepare_look(struct watch *watch)
{
    if (!watch->subject)
        return false;
    const struct thread *own = watch->stand_in->own_state;
    for (size_t slot = 0; own && own->tid == watch->tid && slot < THREAD_LABEL_SLOTS; slot++)
        watch->stand_in->state->labels[slot] = own->labels[slot];
    return true;
}

struct watch *unjoined_hold_earlier(const struct watch *own)
{
    struct watch *watch = unjoined_count > 0 ? watches_find(own->tid, own) : NULL;
    if (!watch || !watches_hold(watch))
        return NULL;
    if (watch->is_unjoined && watch->tid == own->tid)
        return watch;
    watches_release(watch);
    return NULL;
}
