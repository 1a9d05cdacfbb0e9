#include "agent/wall/handover.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>

#include "agent/runtime/labels.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

static _Atomic(struct watch_slot *) own_slot;
static _Atomic bool is_given_up; /* for forks too */

static bool has_watcher(const struct watch_slots *slots)
{
    return atomic_load_explicit(&slots->watcher, memory_order_relaxed) & FUTEX_TID_MASK;
}

/* In another namespace, the process's id would mean another process. */
static bool shares_pid_namespace(const struct watch_slots *slots)
{
    struct stat status = { 0 };
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0);
    return status.st_ino == slots->pid_namespace;
}

static void fill(struct watch_slot *slot)
{
    slot->pid = session->pid;
    slot->start_ns = clock_now_ns();
    slot->start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    slot->contended = (struct contended_mutexes){ 0 };
    slot->labels = (struct label_layout){
        .first_thread = (uintptr_t)threads_list(),
        .keys = (uintptr_t)labels_keys,
        .count = THREAD_LABEL_SLOTS,
        .thread_next = offsetof(struct thread, next),
        .thread_is_claimed = offsetof(struct thread, is_claimed),
        .thread_tid = offsetof(struct thread, tid),
        .thread_values = offsetof(struct thread, labels),
        .name_size = offsetof(struct name, size),
        .name_bytes = offsetof(struct name, bytes),
    };
}

bool handover_begin(void)
{
    struct watch_slots *slots = recording_watch_slots(session->recording);
    if (is_given_up || !has_watcher(slots) || !shares_pid_namespace(slots))
        return false;
    for (struct watch_slot *slot = slots->slots; slot < slots->slots + WATCH_SLOTS; slot++) {
        if (slot->state != SLOT_FREE ||
            !atomic_compare_exchange_strong(&slot->state, &(uint32_t){ SLOT_FREE }, SLOT_CLAIMED))
            continue;
        fill(slot);
        slot->state = SLOT_OFFERED;
        slots->offer_count++;
        own_slot = slot;
        return true;
    }
    return false;
}

void handover_forget(void)
{
    own_slot = NULL;
}

struct watch_slot *handover_slot(void)
{
    return atomic_load_explicit(&own_slot, memory_order_acquire);
}

void handover_give_up(void)
{
    if (!is_given_up)
        is_given_up = true;
}

bool handover_take_back(void)
{
    struct watch_slot *slot = handover_slot();
    if (LIKELY(!slot))
        return false;
    uint32_t state = slot->state;
    bool is_own = slot->pid == session->pid && state != SLOT_FREE;
    if (LIKELY(is_own && state != SLOT_REFUSED && !is_given_up &&
               has_watcher(recording_watch_slots(session->recording))) ||
        !atomic_exchange(&own_slot, NULL))
        return false;
    is_given_up = true;
    if (is_own)
        slot->state = SLOT_WITHDRAWN;
    recording_watch_slots(session->recording)->offer_count++;
    return true;
}
