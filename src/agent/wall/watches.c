#include "agent/wall/watches.h"

#include "agent/runtime/gate.h"
#include "agent/runtime/memory.h"

enum { WATCH_FREE, WATCH_OPEN, WATCH_HELD };
enum { HINT_COUNT = 1024 };

static _Atomic(struct watch *) first;
static _Atomic int64_t count;
/* By tid: spares a listing of many threads a search for each. */
static _Atomic(struct watch *) hints[HINT_COUNT];

struct watch *watches_first(void)
{
    return first;
}

int64_t watches_count(void)
{
    return count;
}

static bool change_to_held(struct watch *watch, uint32_t expected)
{
    return watch->state == expected &&
           atomic_compare_exchange_strong(&watch->state, &expected, WATCH_HELD);
}

static struct watch *take_free_watch(void)
{
    for (struct watch *watch = first; watch; watch = watch->next) {
        if (change_to_held(watch, WATCH_FREE))
            return watch;
    }
    struct watch *watch = memory_take(sizeof *watch);
    if (!watch)
        return NULL;
    watch->state = WATCH_HELD;
    watch->next = first;
    while (!atomic_compare_exchange_weak(&first, &watch->next, watch))
        continue;
    return watch;
}

struct watch *watches_claim(uint32_t tid)
{
    struct watch *watch = take_free_watch();
    if (!watch)
        return NULL;
    watch->is_unjoined = false;
    watch->subject = NULL;
    watch->thread_pointer = 0;
    watch->due_ns = 0;
    watch->tid = tid;
    hints[tid % HINT_COUNT] = watch;
    count++;
    return watch;
}

struct watch *watches_find(uint32_t tid, const struct watch *except)
{
    struct watch *watch = hints[tid % HINT_COUNT];
    if (watch && watch != except && watch->tid == tid)
        return watch;
    for (watch = first; watch && (watch == except || watch->tid != tid);)
        watch = watch->next;
    return watch;
}

bool watches_try_to_hold(struct watch *watch)
{
    return change_to_held(watch, WATCH_OPEN);
}

bool watches_hold(struct watch *watch)
{
    while (!watches_try_to_hold(watch)) {
        if (watch->state == WATCH_FREE)
            return false;
        gate_nap();
    }
    return true;
}

void watches_release(struct watch *watch)
{
    watch->state = WATCH_OPEN;
}

void watches_free(struct watch *watch)
{
    switches_close(&watch->ledger.switches);
    count--;
    watch->tid = 0;
    watch->state = WATCH_FREE;
}

void watches_free_all(void)
{
    for (struct watch *watch = first; watch; watch = watch->next)
        watches_free(watch);
    count = 0;
}
