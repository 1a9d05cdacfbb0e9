/* A program that locks its memory has a budget for that, RLIMIT_MEMLOCK. The agent keeps out of it.
 */
#include "agent/runtime/thread.h"
#include "common/base/system_call.h"

/* The linker's bounds of the agent's own image. */
extern char __ehdr_start[] __attribute__((visibility("hidden")));
extern char _end[] __attribute__((visibility("hidden")));

DEFINE_NEXT(mlockall)

EXPORTED int mlockall(int flags)
{
    system_may_lock_memory = true;
    int result = next_mlockall()(flags);
    if (result != 0 || !(flags & MCL_CURRENT))
        return result;
    system_unlock(__ehdr_start, (uintptr_t)_end - (uintptr_t)__ehdr_start);
    for (struct thread *thread = threads_first(); thread; thread = thread->next) {
        char *start = thread_signal_stack(thread).ss_sp;
        system_unlock(start, (char *)(thread + 1) - start);
    }
    return 0;
}
