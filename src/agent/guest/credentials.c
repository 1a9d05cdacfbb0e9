#include "agent/guest/credentials.h"

#include <errno.h>
#include <grp.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <unistd.h>

#include "agent/runtime/sandbox.h"
#include "agent/runtime/thread.h"
#include "common/base/system_call.h"

int capset(void *header, const void *data);

static bool prctl_changes(int request, long first)
{
    return request == PR_SET_NO_NEW_PRIVS || request == PR_CAPBSET_DROP ||
           request == PR_SET_SECUREBITS || request == PR_SET_SECCOMP ||
           (request == PR_CAP_AMBIENT && first != PR_CAP_AMBIENT_IS_SET);
}

bool credentials_change_by(long number, long first, long second)
{
    switch (number) {
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
    case SYS_setgid:
    case SYS_setregid:
    case SYS_setresgid:
    case SYS_setgroups:
    case SYS_capset:
    case SYS_chroot:
    case SYS_pivot_root:
    case SYS_landlock_restrict_self:
        return true;
    case SYS_prctl:
        return prctl_changes((int)first, second);
    case SYS_seccomp:
        /* A thread may stay under a filter that it gets too, if that will let it end. */
        return (int)first == SECCOMP_SET_MODE_FILTER &&
               (!(second & SECCOMP_FILTER_FLAG_TSYNC) || !sandbox_allows(SANDBOX_WATCHER_END));
    case SYS_unshare:
        return first & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM);
    case SYS_setns:
        return (int)second == 0 || (second & (CLONE_NEWUSER | CLONE_NEWTIME));
    default:
        return false;
    }
}

bool credentials_before_change(void)
{
    int saved_errno = errno;
    struct thread *thread = session->epoch && !session_is_borrowed() ? thread_enter() : NULL;
    if (thread) {
        FEATURES_CALL(suspend_own_threads, thread);
        thread_leave(thread);
    }
    errno = saved_errno;
    return thread != NULL;
}

void credentials_after_change(bool is_suspended)
{
    int saved_errno = errno;
    struct thread *thread = is_suspended ? thread_enter() : NULL;
    if (thread) {
        FEATURES_CALL(resume_own_threads, thread);
        thread_leave(thread);
    }
    errno = saved_errno;
}

/* clang-format off */
#define EACH_WRAPPER(X)                                                                          \
    X(setuid, (uid_t user), (user), true)                                                        \
    X(seteuid, (uid_t user), (user), true)                                                       \
    X(setreuid, (uid_t real, uid_t user), (real, user), true)                                    \
    X(setresuid, (uid_t real, uid_t user, uid_t saved), (real, user, saved), true)               \
    X(setgid, (gid_t group), (group), true)                                                      \
    X(setegid, (gid_t group), (group), true)                                                     \
    X(setregid, (gid_t real, gid_t group), (real, group), true)                                  \
    X(setresgid, (gid_t real, gid_t group, gid_t saved), (real, group, saved), true)             \
    X(setgroups, (size_t count, const gid_t *groups), (count, groups), true)                     \
    X(initgroups, (const char *user, gid_t group), (user, group), true)                          \
    X(capset, (void *header, const void *data), (header, data), true)                            \
    X(chroot, (const char *path), (path), true)                                                  \
    X(unshare, (int flags), (flags), credentials_change_by(SYS_unshare, flags, 0))               \
    X(setns, (int file, int kinds), (file, kinds), credentials_change_by(SYS_setns, file, kinds))

#define UNPACK(...) __VA_ARGS__

#define DEFINE_WRAPPER(name, parameters, arguments, is_change)          \
    DEFINE_NEXT(name)                                                   \
    EXPORTED int name parameters                                        \
    {                                                                   \
        bool is_suspended = (is_change) && credentials_before_change(); \
        int result = next_##name()(UNPACK arguments);                   \
        credentials_after_change(is_suspended);                         \
        return result;                                                  \
    }
/* clang-format on */

EACH_WRAPPER(DEFINE_WRAPPER)
