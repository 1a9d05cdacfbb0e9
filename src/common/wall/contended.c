#include "common/wall/contended.h"

#include "common/base/clock.h"

void contended_add(struct contended_mutexes *mutexes, const struct blocked_call *call,
                   int64_t now_ns)
{
    if (call->lock_kind != LOCK_MUTEX)
        return;
    size_t chosen = 0;
    for (size_t i = 1; i < CONTENDED_MUTEXES && mutexes->addresses[chosen] != call->lock; i++) {
        if (mutexes->addresses[i] == call->lock || mutexes->until_ns[i] < mutexes->until_ns[chosen])
            chosen = i;
    }
    mutexes->addresses[chosen] = call->lock;
    mutexes->until_ns[chosen] = now_ns + NS_PER_SECOND;
}

bool contended_is_held_by(const struct contended_mutexes *mutexes, struct stack_window *memory,
                          uint32_t tid, int64_t now_ns)
{
    for (size_t i = 0; i < CONTENDED_MUTEXES; i++) {
        if (mutexes->until_ns[i] > now_ns &&
            mutex_is_contended_under(memory, mutexes->addresses[i], tid))
            return true;
    }
    return false;
}
