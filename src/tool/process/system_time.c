#include "tool/process/system_time.h"

#include "tool/process/proc.h"

static int64_t with_children_ns(const struct process_state *state)
{
    return state->system_ns + state->children_system_ns;
}

/* A process that has ended keeps its times until it is waited for. */
static bool read_again(struct timed_process *process)
{
    struct process_state now = { .start_ns = -1 };
    process_state_read(process->pid, &now);
    if (now.start_ns < 0 || (process->last.start_ns && now.start_ns != process->last.start_ns))
        return false;
    process->last = now;
    return true;
}

static void add(struct system_time *time, pid_t pid, bool is_older)
{
    uint64_t *is_listed = word_map_at(&time->is_listed, (uint32_t)pid);
    struct timed_process process = { pid, is_older };
    if (*is_listed || pid == time->pid || !read_again(&process))
        return;
    *is_listed = true;
    VECTOR_PUSH(&time->others, process);
}

struct system_time system_time_start(pid_t pid, const struct process_state *state)
{
    struct system_time time = { .pid = pid, .start = *state };
    thread_list children = proc_children(pid);
    VECTOR_EACH(&children, child)
        add(&time, *child, true);
    VECTOR_FREE(&children);
    return time;
}

/* A process's time passes to its parent only if that waits for it. So there are two sums, and each
 * can fall short: each process's own time as it was last seen, and the time that those still there
 * have with their children's. Parents are read first, so that no child is in the second twice. */
void system_time_update(struct system_time *time, const struct process_state *state,
                        const struct tasks *tasks)
{
    VECTOR_EACH(&tasks->processes.entries, entry) {
        if (entry->value)
            add(time, (pid_t)entry->key, false);
    }
    int64_t own_ns = state->system_ns - time->start.system_ns;
    int64_t waited_ns = with_children_ns(state) - with_children_ns(&time->start);
    size_t kept = 0;
    VECTOR_EACH(&time->others, other) {
        if (read_again(other)) {
            own_ns += other->is_older ? 0 : other->last.system_ns;
            waited_ns += other->is_older ? 0 : with_children_ns(&other->last);
            time->others.items[kept++] = *other;
            continue;
        }
        *word_map_at(&time->is_listed, (uint32_t)other->pid) = false;
        if (other->is_older)
            time->ended_older_ns += with_children_ns(&other->last);
        else
            time->ended_own_ns += other->last.system_ns;
    }
    time->others.count = kept;
    int64_t most_ns = GREATER(own_ns + time->ended_own_ns, waited_ns - time->ended_older_ns);
    time->total_ns = GREATER(time->total_ns, most_ns);
}

void system_time_free(struct system_time *time)
{
    VECTOR_FREE(&time->others);
    word_map_free(&time->is_listed);
}
