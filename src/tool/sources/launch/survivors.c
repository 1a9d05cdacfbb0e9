#include "tool/sources/launch/survivors.h"

#include <unistd.h>

#include "common/base/clock.h"
#include "tool/model/builder.h"

/* How long a fork has to make itself known, to leave the session, and then to call exec. */
enum { APPEARING_MS = 100, DETACHING_MS = 1000, SETTLING_MS = 250 };
enum { MOST_NAMED = 5 };

/* An id may have been reused, or be one of another namespace. */
static bool began_between(const struct process_state *state, int64_t from_ns, int64_t until_ns)
{
    int64_t tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
    int64_t suspended_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns();
    return state->start_ns + tick_ns >= from_ns &&
           state->start_ns - tick_ns <= until_ns + suspended_ns;
}

/* Returns whether there may be more. */
static bool find_living(struct survivors *survivors)
{
    descendant_list found = { 0 };
    const struct descendant_finder *finder = &survivors->finder;
    bool has_others = finder->find && finder->find(finder->context, survivors->program, &found);
    survivors->living.count = 0;
    VECTOR_EACH(&found, each) {
        if (each->pid != survivors->program && process_state_read(each->pid, &each->state) &&
            began_between(&each->state, survivors->start_ns, each->seen_ns))
            VECTOR_PUSH(&survivors->living, *each);
    }
    VECTOR_FREE(&found);
    return has_others;
}

static bool is_copy(const struct descendant *process)
{
    return process->is_copy && process->state.is_bare_fork;
}

static bool is_orphan(const struct survivors *survivors, const struct descendant *process)
{
    VECTOR_EACH(&survivors->living, other) {
        if (other->pid == process->state.parent)
            return false;
    }
    return true;
}

static bool daemon_still_runs(struct survivors *survivors, int64_t now_ns)
{
    struct process_state now;
    survivors->followed_until_ns = now_ns;
    if (!process_state_read(survivors->daemon.pid, &now) ||
        now.start_ns != survivors->daemon.state.start_ns)
        return false;
    if (!survivors->is_settled && !now.is_bare_fork)
        return false;
    survivors->is_settled |= now_ns - survivors->found_ns >= SETTLING_MS * NS_PER_MS;
    return true;
}

/* Of several, the one above the others: a server's master, and not a worker. */
static const struct descendant *find_daemon(const struct survivors *survivors)
{
    VECTOR_EACH(&survivors->living, each) {
        if (is_copy(each) && each->state.session != getsid(0) && is_orphan(survivors, each))
            return each;
    }
    return NULL;
}

bool survivors_keep_recording(struct survivors *survivors)
{
    int64_t now_ns = clock_now_ns();
    if (survivors->is_following && daemon_still_runs(survivors, now_ns))
        return true;
    if (survivors->is_following || !survivors->last_end_ns)
        survivors->last_end_ns = now_ns;

    bool has_others = find_living(survivors);
    const struct descendant *daemon = find_daemon(survivors);
    survivors->is_following = daemon != NULL;
    if (daemon) {
        survivors->daemon = *daemon;
        survivors->followed_until_ns = survivors->found_ns = now_ns;
        return true;
    }
    if (!survivors->is_settled && survivors->living.count > 0)
        survivors->daemon.pid = 0;
    bool may_detach = has_others && survivors->living.count == 0;
    VECTOR_EACH(&survivors->living, each)
        may_detach |= is_copy(each);
    int64_t waited_ms = (now_ns - survivors->last_end_ns) / NS_PER_MS;
    return (may_detach && waited_ms < DETACHING_MS) || (has_others && waited_ms < APPEARING_MS);
}

void survivors_add_notes(struct survivors *survivors, struct profile *profile)
{
    if (survivors->daemon.pid)
        builder_note(profile, NOTE_HINT,
                     "the program made itself a daemon, and was followed as process %d",
                     survivors->daemon.pid);
    if (survivors->living.count > 0)
        find_living(survivors);
    size_t count = 0;
    VECTOR_EACH(&survivors->living, each) {
        if (is_orphan(survivors, each) && ++count <= MOST_NAMED)
            builder_note(profile, NOTE_WARNING,
                         "%s runs on, no longer recorded; attach to it with: chiri record -p %d",
                         each->state.name, each->pid);
    }
    if (count > MOST_NAMED)
        builder_note(profile, NOTE_WARNING, "%zu more processes run on", count - MOST_NAMED);
}

void survivors_free(struct survivors *survivors)
{
    VECTOR_FREE(&survivors->living);
}
