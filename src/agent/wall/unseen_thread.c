#include "agent/wall/unseen_thread.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>

#include "agent/runtime/gate.h"
#include "agent/runtime/real_libc.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/thread.h"
#include "common/base/architecture.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

enum { STACK_BYTES = 128 * 1024, STORAGE_MARGIN_BYTES = 64 * 1024, MOST_DESCRIPTORS = 65536 };

static int run(void *argument)
{
    struct unseen_thread *thread = argument;
    if (SYSTEM_CALL(SYS_close_range, 0, ~0U, 0) < 0) {
        for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
            SYSTEM_CALL(SYS_close, descriptor);
    }
    SYSTEM_CALL(SYS_chdir, "/");
    thread->has_closed_files = true;
    SYSTEM_CALL(SYS_futex, &thread->has_closed_files, FUTEX_WAKE_PRIVATE, 1);
    private_files_adopt_thread();
    SYSTEM_CALL(SYS_prctl, PR_SET_NAME, "chiri-wall");
    thread->body();
    return 0;
}

static size_t distance_from_thread_pointer(const void *variable)
{
    uintptr_t pointer = (uintptr_t)__builtin_thread_pointer();
    return (uintptr_t)variable > pointer ? (uintptr_t)variable - pointer
                                         : pointer - (uintptr_t)variable;
}

/* Until then, a file that the program closes stays open. A filter may end the thread first. */
static void wait_until_files_are_closed(struct unseen_thread *thread)
{
    struct timespec timeout = { .tv_nsec = 10 * NS_PER_MS };
    while (!thread->has_closed_files && thread->tid)
        SYSTEM_CALL(SYS_futex, &thread->has_closed_files, FUTEX_WAIT_PRIVATE, false, &timeout);
}

bool unseen_thread_start(struct unseen_thread *thread, void (*body)(void))
{
    if (!sandbox_allows(SANDBOX_THREADS) || !sandbox_allows(SANDBOX_WATCHER))
        return false;
    /* Room on both sides of the thread pointer, for libc's variables and ours. */
    size_t reach = GREATER(distance_from_thread_pointer(&errno),
                           distance_from_thread_pointer(&current_thread));
    reach = align_up(reach + STORAGE_MARGIN_BYTES, STORAGE_MARGIN_BYTES);
    *thread = (struct unseen_thread){ .body = body, .mapping_bytes = STACK_BYTES + 2 * reach };
    thread->mapping = system_map_zeroes(thread->mapping_bytes);
    if (!thread->mapping)
        return false;
    void **pointer = (void **)(thread->mapping + STACK_BYTES + reach);
    /* On x86-64 the block begins with its own address, and has it again in its third word. */
    pointer[0] = pointer[2] = RUNS_ON_X86_64 ? pointer : NULL;

    int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |
                CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    uint64_t mask = signals_block_all();
    private_files_count_holders(1);
    int tid = __clone(run, thread->mapping + STACK_BYTES, flags, thread, &thread->tid, pointer,
                      &thread->tid);
    wait_until_files_are_closed(thread);
    private_files_count_holders(-1);
    signals_restore(mask);
    if (tid < 0)
        unseen_thread_forget(thread);
    return tid > 0;
}

void unseen_thread_join(struct unseen_thread *thread)
{
    enum { MOST_NAPS = 200 }; /* a tracer may be slow to reap it */
    pid_t ending_tid = thread->tid;
    for (pid_t tid; (tid = thread->tid);)
        SYSTEM_CALL(SYS_futex, &thread->tid, FUTEX_WAIT, tid, NULL);
    for (int naps = 0; ending_tid && naps < MOST_NAPS &&
                       SYSTEM_CALL(SYS_tgkill, SYSTEM_CALL(SYS_getpid), ending_tid, 0) == 0;
         naps++)
        gate_nap();
    unseen_thread_forget(thread);
}

void unseen_thread_forget(struct unseen_thread *thread)
{
    if (thread->mapping)
        system_unmap(thread->mapping, thread->mapping_bytes);
    thread->mapping = NULL;
    thread->tid = 0;
}
