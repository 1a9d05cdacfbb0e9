#include "tool/sources/kernel/targets.h"

#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <unistd.h>

#include "tool/process/tracer.h"
#include "tool/util/word_map.h"

/* A thread or process that starts between the listing and the opening of its parent's events
 * inherits none. So the listing is repeated, but not for ever: some programs never stop starting
 * them. */
enum { MOST_LISTINGS = 4 };

enum process_outcome { NOT_TRIED, WATCHED, REFUSED };

struct listed_thread {
    pid_t pid;
    pid_t tid;
};

typedef VECTOR(struct listed_thread) listing;

static bool explain_absence(pid_t pid, struct error *error)
{
    return error_set(error, "there is no running process %d; ps -e or pgrep NAME gives the id",
                     pid);
}

static bool explain_other_owner(pid_t pid, uid_t owner, struct error *error)
{
    const struct passwd *user = getpwuid(owner);
    return error_set(
        error, "process %d belongs to another user, %s (%d); run chiri as that user, or with sudo",
        pid, user ? user->pw_name : "who has no name here", (int)owner);
}

static bool explain_refusal(pid_t pid, struct error *error)
{
    int64_t owner = proc_status_number(pid, "Uid", false);
    if (owner >= 0 && owner != getuid())
        return explain_other_owner(pid, (uid_t)owner, error);
    return error_set(error,
                     "process %d may not be inspected: it has changed its user, holds "
                     "capabilities or has made itself undumpable; run chiri as root",
                     pid);
}

bool targets_check_readable(const struct targets *targets, struct error *error)
{
    VECTOR_EACH(&targets->named, target) {
        struct buffer vector = { 0 };
        bool may_inspect = proc_read(target->pid, "auxv", &vector) || errno != EACCES;
        buffer_free(&vector);
        if (!may_inspect && geteuid() != 0)
            return explain_refusal(target->pid, error);
        /* Nothing is mapped there, which the kernel says only to those who may read. */
        if (proc_read_memory(target->pid, 0, &(char){ 0 }, 1) || errno == EFAULT || errno == ESRCH)
            continue;
        tracer_explain_refusal(0, errno, error);
        return error_prefix(error, "cannot read the threads of process %d", target->pid);
    }
    return true;
}

static bool is_named(const struct targets *targets, pid_t pid)
{
    VECTOR_EACH(&targets->named, target) {
        if (target->pid == pid)
            return true;
    }
    return false;
}

bool targets_name(struct targets *targets, pid_t id, struct error *error)
{
    pid_t pid = (pid_t)proc_status_number(id, "Tgid", false);
    struct process_state state;
    if (pid <= 0 || !process_state_read(pid, &state))
        return kill(id, 0) != 0 && errno == EPERM
                   ? error_set(error,
                               "process %d is another user's, and hidden; run chiri with sudo", id)
                   : explain_absence(id, error);
    if (!is_named(targets, pid))
        VECTOR_PUSH(&targets->named, (struct named_target){ pid, state.start_ns });
    return true;
}

thread_list targets_list(const struct targets *targets)
{
    thread_list processes = { 0 };
    VECTOR_EACH(&targets->named, target)
        VECTOR_PUSH(&processes, target->pid);
    for (size_t i = 0; targets->with_descendants && i < processes.count; i++) {
        thread_list children = proc_children(processes.items[i]);
        VECTOR_EACH(&children, child) {
            if (*child != getpid() && !is_named(targets, *child))
                VECTOR_PUSH(&processes, *child);
        }
        VECTOR_FREE(&children);
    }
    return processes;
}

/* All are listed before any is watched, so none in the first listing has inherited events. */
static listing list_new_threads(const struct targets *targets, struct word_map *seen)
{
    listing found = { 0 };
    thread_list processes = targets_list(targets);
    VECTOR_EACH(&processes, pid) {
        thread_list threads = proc_threads(*pid);
        VECTOR_EACH(&threads, tid) {
            if ((*word_map_at(seen, (uint32_t)*tid))++ == 0)
                VECTOR_PUSH(&found, (struct listed_thread){ *pid, *tid });
        }
        VECTOR_FREE(&threads);
    }
    VECTOR_FREE(&processes);
    return found;
}

static void note_outcome(struct targets *targets, pid_t pid, int failure, uint64_t *outcome)
{
    if (!failure && *outcome == NOT_TRIED) {
        *outcome = WATCHED;
        VECTOR_PUSH(&targets->watched, pid);
    } else if (failure && failure != ESRCH && *outcome != REFUSED) {
        *outcome = REFUSED;
        if (targets->refused_count++ == 0) {
            targets->refused_pid = pid;
            targets->refused_cause = failure;
        }
    }
}

bool targets_watch(struct targets *targets, struct rings *rings, struct error *error)
{
    struct word_map seen = { 0 };
    struct word_map outcomes = { 0 };
    bool is_allowed = true;
    bool has_new = true;
    for (int round = 0; round < MOST_LISTINGS && has_new && is_allowed; round++) {
        listing threads = list_new_threads(targets, &seen);
        has_new = threads.count > 0;
        for (size_t i = 0; i < threads.count && is_allowed; i++) {
            struct listed_thread thread = threads.items[i];
            int failure = rings_watch(rings, thread.tid, round > 0);
            if (failure && failure != ESRCH && is_named(targets, thread.pid))
                is_allowed = failure == EACCES || failure == EPERM
                                 ? explain_refusal(thread.pid, error)
                                 : event_explain_failure(rings->kind, failure, error);
            note_outcome(targets, thread.pid, failure,
                         word_map_at(&outcomes, (uint32_t)thread.pid));
        }
        VECTOR_FREE(&threads);
    }
    word_map_free(&seen);
    word_map_free(&outcomes);
    return is_allowed &&
           (targets->watched.count > 0 || explain_absence(targets->named.items[0].pid, error));
}

bool targets_is_any_named_alive(const struct targets *targets)
{
    VECTOR_EACH(&targets->named, target) {
        struct process_state state;
        if (process_state_read(target->pid, &state) && state.start_ns == target->start_ns)
            return true;
    }
    return false;
}

void targets_free(struct targets *targets)
{
    VECTOR_FREE(&targets->named);
    VECTOR_FREE(&targets->watched);
}
