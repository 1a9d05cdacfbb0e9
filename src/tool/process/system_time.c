#include "tool/process/system_time.h"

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

static void add(struct system_time *time, pid_t pid, bool is_watched, bool is_older)
{
    struct timed_process process = { pid, is_watched };
    if (word_map_find(&time->is_listed, (uint32_t)pid) || !read_again(&process))
        return;
    word_map_at(&time->is_listed, (uint32_t)pid);
    if (is_older)
        process.start = process.last;
    VECTOR_PUSH(&time->processes, process);
}

struct system_time system_time_start(const thread_list *watched)
{
    struct system_time time = { 0 };
    VECTOR_EACH(watched, pid)
        add(&time, *pid, true, true);
    VECTOR_EACH(watched, pid) {
        thread_list children = proc_children(*pid);
        VECTOR_EACH(&children, child)
            add(&time, *child, false, true);
        VECTOR_FREE(&children);
    }
    return time;
}

static int64_t own_ns(const struct timed_process *process)
{
    return process->is_watched ? process->last.system_ns - process->start.system_ns : 0;
}

static int64_t waited_ns(const struct timed_process *process)
{
    return process->is_watched
               ? with_children_ns(&process->last) - with_children_ns(&process->start)
               : 0;
}

static void account_for_end(struct system_time *time, const struct timed_process *process)
{
    word_map_remove(&time->is_listed, (uint32_t)process->pid);
    time->ended_own_ns += own_ns(process);
    time->ended_waited_ns += waited_ns(process);
    /* Its parent now has the time of its whole life. */
    if (word_map_find(&time->is_listed, (uint32_t)process->last.parent))
        time->ended_waited_ns -= with_children_ns(&process->last);
}

/* A process's time passes to its parent only if that waits for it. So there are two sums, and each
 * can fall short: each process's own time as it was last seen, and the time that those still there
 * have with their children's. Parents are read first, so that no child is in the second twice. */
void system_time_update(struct system_time *time, const struct tasks *tasks)
{
    VECTOR_EACH(&tasks->processes.entries, entry) {
        if (entry->value)
            add(time, (pid_t)entry->key, true, false);
    }
    int64_t own_sum_ns = 0;
    int64_t waited_sum_ns = 0;
    size_t kept = 0;
    VECTOR_EACH(&time->processes, process) {
        if (!read_again(process)) {
            account_for_end(time, process);
            continue;
        }
        own_sum_ns += own_ns(process);
        waited_sum_ns += waited_ns(process);
        time->processes.items[kept++] = *process;
    }
    time->processes.count = kept;
    int64_t most_ns =
        GREATER(own_sum_ns + time->ended_own_ns, waited_sum_ns + time->ended_waited_ns);
    time->total_ns = GREATER(time->total_ns, most_ns);
}

void system_time_free(struct system_time *time)
{
    VECTOR_FREE(&time->processes);
    word_map_free(&time->is_listed);
}
