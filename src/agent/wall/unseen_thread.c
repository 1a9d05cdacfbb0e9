#include "agent/wall/unseen_thread.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>

#include "agent/runtime/lines.h"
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
    if (SYSTEM_CALL(SYS_close_range, 0, ~0U, 0) < 0) {
        for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
            SYSTEM_CALL(SYS_close, descriptor);
    }
    private_files_adopt_thread();
    SYSTEM_CALL(SYS_chdir, "/");
    SYSTEM_CALL(SYS_prctl, PR_SET_NAME, "chiri-wall");
    ((struct unseen_thread *)argument)->body();
    return 0;
}

static size_t distance_from_thread_pointer(const void *variable)
{
    uintptr_t pointer = (uintptr_t)__builtin_thread_pointer();
    return (uintptr_t)variable > pointer ? (uintptr_t)variable - pointer
                                         : pointer - (uintptr_t)variable;
}

bool unseen_thread_start(struct unseen_thread *thread, void (*body)(void))
{
    if (!sandbox_allows(SANDBOX_THREADS))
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
    int tid = __clone(run, thread->mapping + STACK_BYTES, flags, thread, &thread->tid, pointer,
                      &thread->tid);
    signals_restore(mask);
    if (tid < 0)
        unseen_thread_forget(thread);
    return tid > 0;
}

void unseen_thread_join(struct unseen_thread *thread)
{
    for (pid_t tid; (tid = thread->tid);)
        SYSTEM_CALL(SYS_futex, &thread->tid, FUTEX_WAIT, tid, NULL);
    unseen_thread_forget(thread);
}

void unseen_thread_forget(struct unseen_thread *thread)
{
    if (thread->mapping)
        system_unmap(thread->mapping, thread->mapping_bytes);
    thread->mapping = NULL;
    thread->tid = 0;
}

enum { ID_KINDS = 3 };

struct credentials {
    uint64_t users[ID_KINDS]; /* real, effective, saved */
    uint64_t groups[ID_KINDS];
    bool is_read;
};

static bool read_credentials(const char *line, void *context)
{
    struct credentials *credentials = context;
    bool is_users = strncmp(line, "Uid:", 4) == 0;
    credentials->is_read = strncmp(line, "Gid:", 4) == 0;
    line += is_users || credentials->is_read ? 4 : strlen(line);
    for (size_t i = 0; i < ID_KINDS && *line; i++)
        line = lines_parse_number(line + 1, 10,
                                  is_users ? &credentials->users[i] : &credentials->groups[i]);
    return !credentials->is_read;
}

void unseen_thread_follow_user(void)
{
    struct credentials program = { 0 };
    char line[80];
    if (SYSTEM_CALL(SYS_geteuid) != 0 ||
        !lines_read("/proc/self/status", line, sizeof line, read_credentials, &program) ||
        !program.is_read || !program.users[0] || !program.users[1] || !program.users[2])
        return;
    SYSTEM_CALL(SYS_setgroups, 0, NULL);
    SYSTEM_CALL(SYS_setresgid, program.groups[0], program.groups[1], program.groups[2]);
    SYSTEM_CALL(SYS_setresuid, program.users[0], program.users[1], program.users[2]);
}
