#include "agent/runtime/session.h"

#include <linux/futex.h>
#include <time.h>

#include "agent/runtime/feature.h"
#include "common/base/system_call.h"

enum { LOCK_FREE, LOCK_HELD, LOCK_AWAITED };

static struct session no_session;
struct session *session = &no_session;
struct gate session_spool_gate;
const struct feature *active_features[FEATURE_COUNT + 1];

static char folder_path[PATH_MAX];
static bool is_from_start;
static int64_t entry_cpu_ns;
static _Atomic uint32_t lock;

void session_hold_spool(void)
{
    while (!gate_enter(&session_spool_gate))
        gate_nap();
}

bool session_try_lock(void)
{
    uint32_t seen = LOCK_FREE;
    return atomic_compare_exchange_strong(&lock, &seen, LOCK_HELD);
}

/* Waiters sleep until woken: a thousand that polled would starve the holder. */
void session_lock(void)
{
    if (session_try_lock())
        return;
    while (atomic_exchange(&lock, LOCK_AWAITED) != LOCK_FREE)
        SYSTEM_CALL(SYS_futex, &lock, FUTEX_WAIT_PRIVATE, LOCK_AWAITED, NULL);
}

void session_unlock(void)
{
    if (atomic_exchange(&lock, LOCK_FREE) == LOCK_AWAITED)
        SYSTEM_CALL(SYS_futex, &lock, FUTEX_WAKE_PRIVATE, 1);
}

bool session_is_from_start(void)
{
    return is_from_start;
}

bool session_is_borrowed(void)
{
    return session->pid && session->pid != SYSTEM_CALL(SYS_getpid);
}

const char *session_folder(void)
{
    return folder_path;
}

void session_set_folder(const char *folder)
{
    text_copy(folder_path, sizeof folder_path, folder);
}

void session_set_from_start(bool value)
{
    is_from_start = value;
}

/* libc's clock has not been looked up yet. */
void session_note_entry(void)
{
    struct timespec now = { 0 };
    SYSTEM_CALL(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
    entry_cpu_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t session_entry_cpu_ns(void)
{
    return entry_cpu_ns;
}
