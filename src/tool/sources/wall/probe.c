#include "tool/sources/wall/probe.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/wall/contended.h"
#include "tool/process/live_files.h"
#include "tool/sources/kernel/generated.h"
#include "tool/sources/kernel/user_stack.h"
#include "tool/sources/wall/task_files.h"

static struct watched_thread *thread_of(struct ledger *ledger)
{
    return (struct watched_thread *)ledger;
}

static struct watching *watching_of(struct ledger *ledger)
{
    return thread_of(ledger)->process->watching;
}

/* The first thread's entry keeps the process, with its mappings and its spool. */
static struct task_thread *task_of(const struct watched_thread *thread)
{
    struct tasks *tasks = &thread->process->watching->tasks;
    tasks_thread(tasks, thread->process->pid, thread->process->pid);
    return tasks_thread(tasks, thread->process->pid, thread->tid);
}

static struct stack_window *memory_of(const struct watched_thread *thread)
{
    return live_memory_open(&thread->process->watching->memory, thread->process->pid, thread->tid);
}

static struct spool_writer *writer(struct ledger *ledger)
{
    return spools_writer(&watching_of(ledger)->spools, task_of(thread_of(ledger)));
}

/* What was seen before the recording stopped is still written. */
static bool is_measuring(struct ledger *ledger)
{
    return !watching_of(ledger)->spools.recording->is_paused;
}

static bool read_clocks(struct ledger *ledger, struct thread_clocks *clocks)
{
    struct watched_thread *thread = thread_of(ledger);
    *clocks = ledger->clocks;
    return (thread->lies_still && wakeup_is_silent(&thread->wakeup)) ||
           task_read_clocks(thread, clocks);
}

static struct readiness read_readiness(struct ledger *ledger)
{
    return (struct readiness){ thread_of(ledger)->ready_ns, ledger->clocks.turns };
}

/* In the log, each stop for a tracer's sample would pass for a wait. */
static bool is_traced(struct watched_thread *thread)
{
    thread->tracer_checked_ns = thread->ledger.looked_ns;
    return proc_status_number(thread->tid, "TracerPid", false) != 0;
}

static void open_switches(struct ledger *ledger)
{
    if (watching_of(ledger)->may_use_perf && !is_traced(thread_of(ledger)))
        switches_open(&ledger->switches, (uint32_t)thread_of(ledger)->tid);
}

static void close_switches_if_traced(struct watched_thread *thread)
{
    enum { CHECK_GAP_NS = 500 * NS_PER_MS };
    struct ledger *ledger = &thread->ledger;
    if (ledger->switches.ring && ledger->looked_ns - thread->tracer_checked_ns > CHECK_GAP_NS &&
        is_traced(thread))
        switches_close(&ledger->switches);
}

static void leave_to_agent(const struct watched_process *process)
{
    if (process->slot)
        atomic_compare_exchange_strong(&process->slot->state, &(uint32_t){ SLOT_WATCHED },
                                       SLOT_REFUSED);
}

static enum sighting inspect(struct ledger *ledger, struct blocked_call *call)
{
    struct watched_thread *thread = thread_of(ledger);
    struct watched_process *process = thread->process;
    close_switches_if_traced(thread);
    enum sighting sighting = task_inspect(thread, call);
    if (process->is_hidden && sighting == SEEN_BLOCKED)
        sighting = SEEN_NOTHING;
    if (sighting == SEEN_NOTHING)
        leave_to_agent(process);
    if (sighting != SEEN_BLOCKED)
        return sighting;
    if (!process->mark.address)
        process->mark = image_mark_read(thread->tid);
    else if (image_mark_is_gone(&process->mark, thread->tid))
        process->has_called_exec = true;
    return process->has_called_exec ? SEEN_RUNNING : sighting;
}

static bool is_still_mapped(pid_t pid, const struct mapping *mapping)
{
    char link[64];
    char path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->end);
    ssize_t size = readlink(link, path, sizeof path);
    size_t expected = strlen(mapping->file->path);
    return size >= (ssize_t)expected && memcmp(path, mapping->file->path, expected) == 0;
}

/* A library may have been unloaded, and another put at its address. */
static bool are_files_mapped(const struct task_process *process, const struct walk *walk)
{
    VECTOR_EACH(&process->space.mappings, mapping) {
        const struct mapped_file *file = mapping->file;
        bool is_used = false;
        for (size_t i = 0; file && !is_used && i < walk->count; i++)
            is_used = frame_kind_of(walk->frames[i].word) == FRAME_NATIVE &&
                      frame_native_module(walk->frames[i].word) == file->number;
        if (is_used && file != process->executable && !file->interpreters && file->path[0] == '/' &&
            !strstr(file->path, "/libc.so") && !is_still_mapped(process->pid, mapping))
            return false;
    }
    return true;
}

/* Nothing tells of new mappings, so a walk that meets trouble has them read again. Some stacks are
 * always like that, and they have it done ever less often. */
static bool may_have_old_mappings(struct watched_process *process, const struct task_process *task,
                                  const struct blocked_call *call, const struct walk *walk)
{
    if (!address_space_find(&task->space, call->pc) || !are_files_mapped(task, walk))
        return true;
    bool is_odd =
        walk->count == 0 || walk->frames[walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED);
    for (size_t i = 0; walk->has_generated && !is_odd && i < walk->count; i++)
        is_odd = frame_kind_of(walk->frames[i].word) == FRAME_GENERATED &&
                 !address_space_find(&task->space, frame_payload(walk->frames[i].word));
    uint64_t count = is_odd ? ++*word_map_at(&process->odd_walks, walk->last_pc) : 0;
    return is_odd && (count & (count - 1)) == 0;
}

/* Threads name themselves mostly when they start. */
static void follow_name(struct watched_thread *thread, struct task_thread *task)
{
    enum { EAGER_CAPTURES = 4, CAPTURES_BETWEEN = 32 };
    struct task_facts facts;
    if ((++thread->capture_count <= EAGER_CAPTURES ||
         thread->capture_count % CAPTURES_BETWEEN == 0) &&
        task_read_facts(thread->process->pid, thread->tid, &facts) &&
        strcmp(facts.name, task->name) != 0) {
        memcpy(task->name, facts.name, sizeof task->name);
        spools_describe_thread(task);
    }
}

/* Only the agent is told the names of some generated code, and how to unwind it. */
static void check_sight(struct watched_process *process, struct task_thread *task,
                        const struct walk *walk)
{
    char *trouble = process->slot ? live_stacks_find_trouble(task->process) : NULL;
    if (trouble || (walk->has_generated && !interpreters_has_any(&task->process->interpreters)))
        leave_to_agent(process);
    free(trouble);
}

void probe_find_interpreters(struct watched_process *process)
{
    enum { GROWTH_SHARE = 4 };
    int64_t now_ns = clock_now_ns();
    struct task_thread *task = tasks_find_thread(&process->watching->tasks, process->pid);
    if (!process->search_gap_ns || now_ns < process->next_search_ns || !task)
        return;
    process->next_search_ns = now_ns + process->search_gap_ns;
    process->search_gap_ns =
        LESSER(process->search_gap_ns + process->search_gap_ns / GROWTH_SHARE, NS_PER_SECOND);
    bool lacks_plan = false;
    for (int id = 0; id < INTERPRETER_COUNT; id++)
        lacks_plan |= task->process->interpreters.vms[id].state &&
                      !task->process->interpreters.vms[id].has_plan;
    if (lacks_plan)
        live_stacks_discover(process->watching->stacks, task->process);
}

static spool_ref capture(struct ledger *ledger, struct blocked_call *call)
{
    struct watched_thread *thread = thread_of(ledger);
    struct watched_process *process = thread->process;
    struct watching *watching = process->watching;
    struct task_thread *task = task_of(thread);
    process->search_gap_ns = GREATER(process->search_gap_ns, NS_PER_MS);
    probe_find_interpreters(process);
    follow_name(thread, task);
    blocked_call_classify(call, memory_of(thread));
    struct thread_sample sample = { .start = { call->pc, call->sp, .is_interrupted = true },
                                    .time_ns = ledger->looked_ns,
                                    .is_still = true };
    struct live_stack stack = user_stack_read(watching->stacks, &watching->spools, task, &sample);
    if (may_have_old_mappings(process, task->process, call, stack.walk)) {
        tasks_read_mappings(&watching->tasks, task);
        stack = user_stack_read(watching->stacks, &watching->spools, task, &sample);
    }
    thread->plan_count = process->plan_count;
    check_sight(process, task, stack.walk);
    struct spool_header *spool = writer(ledger)->spool;
    if (watching->memo_spool != spool->number)
        watching->memo.count = 0;
    watching->memo_spool = spool->number;
    return tree_stack(spool, &watching->memo, stack.words, sizeof *stack.words, stack.count);
}

static bool has_handle(struct watched_thread *thread, uintptr_t handle)
{
    size_t size;
    if (!thread->robust_list)
        syscall(SYS_get_robust_list, thread->tid, &thread->robust_list, &size);
    return thread_handle_is_near(handle, thread->robust_list);
}

/* A mutex in shared memory may be held in another process. */
static struct watched_thread *find_holder(const struct watched_process *process,
                                          const struct wait *wait)
{
    if (!wait->holder_handle && !(wait->holder_tid && process->has_own_ids))
        return watching_find(process->watching, (pid_t)wait->holder_tid);
    VECTOR_EACH(&process->threads, thread) {
        if (wait->holder_handle ? has_handle(*thread, wait->holder_handle)
                                : (*thread)->own_tid == wait->holder_tid)
            return *thread;
    }
    return NULL;
}

static bool is_blocked(struct watched_thread *holder, int64_t now_ns)
{
    struct holder_sighting *last = &holder->process->watching->holder;
    struct blocked_call call;
    if (!holder_sighting_holds(last, (uint32_t)holder->tid, now_ns))
        *last = (struct holder_sighting){ (uint32_t)holder->tid,
                                          task_inspect(holder, &call) == SEEN_BLOCKED, now_ns };
    return last->is_blocked;
}

static struct wait_frame explain(struct ledger *ledger, const struct blocked_call *call)
{
    struct watched_thread *thread = thread_of(ledger);
    struct watched_process *process = thread->process;
    struct wait wait = blocked_call_wait(call, memory_of(thread));
    if (process->slot)
        contended_add(&process->slot->contended, call, ledger->looked_ns);
    live_stacks_explain(process->watching->stacks, task_of(thread), &wait);
    struct watched_thread *holder = find_holder(process, &wait);
    if (!holder)
        return (struct wait_frame){ wait.kind };
    return wait_with_holder(call, &wait, (uint32_t)holder->tid,
                            is_blocked(holder, ledger->looked_ns));
}

static spool_ref read_labels(struct ledger *ledger)
{
    struct watched_thread *thread = thread_of(ledger);
    struct spool_writer *own =
        thread->process->slot && !thread->process->is_hidden ? writer(ledger) : NULL;
    return own ? agent_labels_read(&thread->process->labels, memory_of(thread),
                                   (uint32_t)thread->tid, own)
               : 0;
}

const struct ledger_probe outside_probe = {
    .clock_lag_ns = LONGEST_TICK_NS,
    .is_measuring = is_measuring,
    .read_clocks = read_clocks,
    .read_readiness = read_readiness,
    .open_switches = open_switches,
    .inspect = inspect,
    .capture = capture,
    .explain = explain,
    .read_labels = read_labels,
    .writer = writer,
};

static struct mapped_file *find_file(void *context, struct task_thread *thread,
                                     const struct perf_mapping *record)
{
    struct watching *watching = context;
    generated_note_mapping(&watching->spools, thread, record);
    return live_files_get(&watching->files, thread->tid, record);
}

/* The threads that lie blocked are then read again. */
static void note_plan(void *context, struct task_process *process)
{
    struct watching *watching = context;
    VECTOR_EACH(&watching->threads.entries, entry) {
        struct watched_thread *thread = (struct watched_thread *)(uintptr_t)entry->value;
        if (thread->process->pid == process->pid) {
            thread->process->plan_count++;
            return;
        }
    }
}

static void move_wait(void *context, const struct task_thread *task, struct spool_move *move)
{
    struct watched_thread *thread = watching_find(context, task->tid);
    if (thread) {
        thread->ledger.wait_stack = spool_move_node(move, thread->ledger.wait_stack);
        thread->ledger.wait_labels = spool_move_node(move, thread->ledger.wait_labels);
    }
}

struct watching *watching_create(struct recording *recording, const char *folder, int64_t period_ns)
{
    static const struct task_hooks hooks = { find_file, spools_describe_thread, spools_free_thread,
                                             spools_free_process };
    struct watching *watching = memory_allocate(1, sizeof *watching);
    watching->tasks = (struct tasks){ &hooks, watching, .is_live = true, &watching->files };
    watching->spools =
        (struct spools){ recording, folder, .move_thread = move_wait, .context = watching };
    watching->stacks = live_stacks_create(&watching->tasks, note_plan, watching);
    watching->period_ns = period_ns;
    struct rlimit limit = { 0 };
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    watching->highest_kept_descriptor = (int)LESSER(limit.rlim_max / 4, INT_MAX);
    return watching;
}

void watching_free(struct watching *watching)
{
    live_stacks_free(watching->stacks);
    tasks_free(&watching->tasks);
    mapped_files_free(&watching->files);
    word_map_free(&watching->threads);
    free(watching);
}
