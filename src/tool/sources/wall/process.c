#include "tool/sources/wall/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tool/process/proc.h"
#include "tool/sources/wall/probe.h"
#include "tool/sources/wall/task_files.h"

/* It began at `start`, and no later than its clocks allow. Its first look comes in the next round,
 * which the agent's short-lived helpers do not live to see. */
static void open_ledger(struct watched_thread *thread, struct process_start start)
{
    struct ledger *ledger = &thread->ledger;
    *ledger = (struct ledger){ &outside_probe, thread->process->watching->period_ns };
    ledger_open(ledger, false);
    /* It has been read with the clocks. */
    ledger->ready_paid_ns = start.time_ns ? 0 : thread->ready_ns;
    if (!start.time_ns)
        return;
    int64_t used_ns = ledger->clocks.cpu_ns - start.cpu_ns;
    if (used_ns < 0)
        return;
    if (!start.cpu_ns)
        used_ns += thread->ready_ns;
    ledger->looked_ns = LESSER(start.time_ns, ledger->looked_ns - used_ns);
    ledger->clocks.cpu_ns = start.cpu_ns;
}

static void add_thread(struct watched_process *process, pid_t tid, struct process_start start)
{
    struct watched_thread *thread = memory_allocate(1, sizeof *thread);
    *thread = (struct watched_thread){
        .process = process, .tid = tid, .schedstat = -1, .syscall = -1, .process_cpu_ns = -1
    };
    if (process->has_own_ids)
        thread->own_tid = (uint32_t)proc_status_number(tid, "NSpid", true);
    open_ledger(thread, start);
    VECTOR_PUSH(&process->threads, thread);
    *word_map_at(&process->watching->threads, (uint32_t)tid) = (uintptr_t)thread;
    process->watching->thread_count++;
}

static void free_thread(struct watched_thread *thread)
{
    struct watching *watching = thread->process->watching;
    if (watching_find(watching, thread->tid) == thread)
        word_map_remove(&watching->threads, (uint32_t)thread->tid);
    watching->thread_count--;
    if (thread->tid != thread->process->pid)
        tasks_remove_thread(&watching->tasks, thread->tid);
    task_close_files(thread);
    wakeup_close(&thread->wakeup);
    switches_close(&thread->ledger.switches);
    free(thread);
}

static void list_threads(struct watched_process *process, struct process_start start)
{
    thread_list threads = proc_threads(process->pid);
    process->ignored_threads.count = 0;
    process->was_listed = true;
    VECTOR_EACH(&threads, tid) {
        const struct watched_thread *known = watching_find(process->watching, *tid);
        struct task_facts facts;
        if (known && known->process == process)
            continue;
        if (task_read_facts(process->pid, *tid, &facts))
            add_thread(
                process, *tid,
                (struct process_start){ start.time_ns, *tid == process->pid ? start.cpu_ns : 0 });
        else
            VECTOR_PUSH(&process->ignored_threads, *tid);
    }
    VECTOR_FREE(&threads);
}

struct watched_process *process_open(struct watching *watching, pid_t pid,
                                     struct process_start start)
{
    clockid_t clock;
    char *path = memory_format("/proc/%d/task", pid);
    int folder = clock_getcpuclockid(pid, &clock) == 0 ? open(path, O_PATH | O_CLOEXEC) : -1;
    free(path);
    if (folder < 0)
        return NULL;
    struct watched_process *process = memory_allocate(1, sizeof *process);
    *process = (struct watched_process){ watching, pid, clock, .thread_folder = folder };
    process->has_own_ids = proc_status_number(pid, "NSpid", true) != pid;
    process->listed_ns = process->children_ns = clock_now_ns();
    list_threads(process, start);
    return process;
}

void process_close(struct watched_process *process)
{
    VECTOR_EACH(&process->threads, thread) {
        (*thread)->lies_still = false;
        ledger_settle(&(*thread)->ledger, false);
    }
    VECTOR_EACH(&process->threads, thread)
        free_thread(*thread);
    tasks_remove_thread(&process->watching->tasks, process->pid);
    VECTOR_FREE(&process->threads);
    VECTOR_FREE(&process->ignored_threads);
    agent_labels_free(&process->labels);
    word_map_free(&process->odd_walks);
    close(process->thread_folder);
    free(process);
}

/* Then a new thread may stand in its place in the count. */
static bool has_lost_ignored_thread(const struct watched_process *process)
{
    VECTOR_EACH(&process->ignored_threads, tid) {
        char name[16];
        snprintf(name, sizeof name, "%d", *tid);
        if (faccessat(process->thread_folder, name, F_OK, 0) != 0)
            return true;
    }
    return false;
}

/* The folder has a link for each thread. A new one began halfway since they were last counted, for
 * all we know. */
static void find_new_threads(struct watched_process *process, int64_t now_ns)
{
    enum { OTHER_LINKS = 2 };
    struct stat status;
    process->was_listed = false;
    if (fstat(process->thread_folder, &status) == 0 &&
        (status.st_nlink != OTHER_LINKS + process->threads.count + process->ignored_threads.count ||
         has_lost_ignored_thread(process)))
        list_threads(process, (struct process_start){ (process->listed_ns + now_ns) / 2 });
}

/* False when the thread has ended. */
static bool look_at_thread(struct watched_thread *thread, int64_t now_ns)
{
    struct ledger *ledger = &thread->ledger;
    thread->process_cpu_ns = thread->process->cpu_ns;
    thread->lies_still = ledger->is_blocked && wakeup_is_silent(&thread->wakeup);
    if (!thread->lies_still && ledger->is_blocked)
        wakeup_arm(&thread->wakeup);
    ledger->is_outdated |= ledger->is_blocked && thread->plan_count != thread->process->plan_count;
    bool is_alive = ledger_look(ledger);
    thread->due_ns =
        now_ns + ledger_back_off_ns(ledger, (int64_t)thread->process->watching->thread_count);
    return is_alive;
}

/* When the first of its threads with a wakeup ran; or 0. */
static int64_t take_wakeups(struct watched_process *process, int64_t now_ns)
{
    int64_t first_ns = 0;
    VECTOR_EACH(&process->threads, each) {
        struct watched_thread *thread = *each;
        if (!thread->wakeup.is_armed || wakeup_is_silent(&thread->wakeup))
            continue;
        int64_t woken_ns = LESSER(wakeup_take_time_ns(&thread->wakeup), now_ns);
        ledger_note_woken(&thread->ledger, woken_ns);
        thread->due_ns = 0;
        first_ns = first_ns ? LESSER(first_ns, woken_ns) : woken_ns;
    }
    return first_ns;
}

enum activity process_look(struct watched_process *process, bool is_thorough)
{
    int64_t now_ns = clock_now_ns();
    int64_t woken_ns = take_wakeups(process, now_ns);
    int64_t cpu_ns = clock_read_ns(process->clock);
    bool is_active = woken_ns || cpu_ns != process->cpu_ns;
    process->cpu_ns = cpu_ns;
    process->listed_ns = GREATER(process->listed_ns, woken_ns);
    if (is_active)
        probe_find_interpreters(process);
    /* A listing can miss a thread while another ends. */
    bool may_have_new_threads = is_active || process->was_listed;
    size_t kept = 0;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct watched_thread *thread = process->threads.items[i];
        struct ledger *ledger = &thread->ledger;
        bool is_unchanged = ledger->is_blocked && thread->process_cpu_ns == cpu_ns && !woken_ns &&
                            thread->plan_count == process->plan_count &&
                            thread->wakeup.is_armed == (thread->wakeup.ring != NULL);
        is_active |= !is_unchanged;
        if (is_unchanged)
            ledger_note_still(ledger, now_ns);
        else if (woken_ns && wakeup_is_silent(&thread->wakeup))
            ledger_note_still(ledger, woken_ns);
        bool is_due = is_thorough || (!is_unchanged && thread->due_ns <= now_ns);
        thread->has_ended = is_due && !look_at_thread(thread, now_ns);
        if (is_thorough && !thread->has_ended)
            ledger_flush(ledger);
    }
    VECTOR_EACH(&process->threads, thread) {
        may_have_new_threads |= (*thread)->has_ended;
        if ((*thread)->has_ended)
            free_thread(*thread);
        else
            process->threads.items[kept++] = *thread;
    }
    process->threads.count = kept;
    if (may_have_new_threads)
        find_new_threads(process, now_ns);
    process->listed_ns = now_ns;
    if (process->threads.count == 0)
        return PROCESS_ENDED;
    return is_active ? PROCESS_ACTIVE : PROCESS_IDLE;
}
