#include "tool/sources/calls/breakpoints.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/architecture.h"
#include "common/base/clock.h"
#include "common/spool/kernel.h"
#include "tool/process/proc.h"
#include "tool/process/tracer.h"
#include "tool/sources/calls/breakpoint.h"
#include "tool/sources/calls/listeners.h"

/* Where the signal may find a thread: AArch64 first steps over the instruction. */
enum { SKID_BYTES = RUNS_ON_X86_64 ? 1 : 32, HOLDS_IN_RING = 8 };

/* By then a breakpoint has cost what it costs to remove a uprobe. */
enum { CALLS_BEFORE_UPROBE = 10000 };

struct watched_process {
    struct call_entries entries;
    VECTOR(struct watched_thread *) threads;
    bool is_in_exec;
    bool has_changed;
    enum lateness lateness; /* of the functions in those changes */
    struct listener listener;
};

struct watched_thread {
    pid_t pid;
    pid_t tid;
    VECTOR(struct breakpoint *) breakpoints;
    struct breakpoint *awaited; /* its sample is to be taken when the thread stops */
    bool has_described_entries;
    struct listener listener;
};

static void *find(const struct word_map *map, uint64_t key)
{
    const uint64_t *pointer = word_map_find(map, key);
    return pointer ? (void *)(uintptr_t)*pointer : NULL;
}

static struct watched_process *process_with_id(struct breakpoints *breakpoints, pid_t pid)
{
    uint64_t *pointer = word_map_at(&breakpoints->processes, (uint32_t)pid);
    if (!*pointer)
        *pointer = (uintptr_t)memory_allocate(1, sizeof(struct watched_process));
    return (struct watched_process *)(uintptr_t)*pointer;
}

static struct watched_thread *thread_with_id(struct breakpoints *breakpoints, pid_t pid, pid_t tid)
{
    struct watched_thread *thread = find(&breakpoints->threads, (uint32_t)tid);
    if (thread)
        return thread;
    thread = memory_allocate(1, sizeof *thread);
    *thread = (struct watched_thread){ pid, tid };
    *word_map_at(&breakpoints->threads, (uint32_t)tid) = (uintptr_t)thread;
    struct watched_process *process = process_with_id(breakpoints, pid);
    VECTOR_PUSH(&process->threads, thread);
    return thread;
}

static void add_breakpoint(struct breakpoints *breakpoints, struct watched_thread *thread,
                           const struct breakpoint *wanted)
{
    const struct rings *rings = &breakpoints->sampler->rings;
    struct breakpoint *breakpoint = memory_allocate(1, sizeof *breakpoint);
    *breakpoint = *wanted;
    bool is_inherited = !breakpoints->is_traced;
    bool needs_rings = wanted->entry.file && !rings->copier;
    int failure =
        needs_rings ? 0 : breakpoint_open_event(rings, is_inherited, thread->tid, NULL, breakpoint);
    for (size_t i = 0; needs_rings && !failure && i < rings->rings.count; i++)
        failure = breakpoint_open_event(rings, is_inherited, thread->tid, &rings->rings.items[i],
                                        breakpoint);
    VECTOR_EACH(&breakpoint->events, event)
        *word_map_at(&breakpoints->by_event, *event) = (uintptr_t)breakpoint;
    if (failure != ESRCH && !breakpoints->failure)
        breakpoints->failure = failure;
    breakpoint->placed_ns = clock_now_ns();
    VECTOR_PUSH(&thread->breakpoints, breakpoint);
    thread->has_described_entries = false;
    if (is_inherited)
        VECTOR_PUSH(&breakpoints->inherited, breakpoint);
}

static void settle(struct breakpoints *breakpoints, struct task_thread *thread,
                   struct breakpoint *breakpoint)
{
    breakpoint_remove(&breakpoints->uprobes, breakpoint);
    breakpoints->unsampled += breakpoint_charge_unsampled(breakpoints->sampler, thread, breakpoint);
    breakpoints->calls += breakpoint->entry.file ? breakpoint->calls : 0;
    VECTOR_EACH(&breakpoint->events, event)
        word_map_remove(&breakpoints->by_event, *event);
    VECTOR_FREE(&breakpoint->events);
    free(breakpoint);
}

/* Inherited breakpoints stay until the end: the descendants' would go with them. */
static void forget_thread(struct breakpoints *breakpoints, struct watched_thread *thread)
{
    struct tasks *tasks = &breakpoints->sampler->tasks;
    for (size_t i = 0; breakpoints->is_traced && i < thread->breakpoints.count; i++)
        settle(breakpoints, tasks_thread(tasks, thread->pid, thread->tid),
               thread->breakpoints.items[i]);
    struct watched_process *process = process_with_id(breakpoints, thread->pid);
    VECTOR_EACH(&process->threads, place) {
        if (*place == thread)
            *place = process->threads.items[--process->threads.count];
    }
    word_map_remove(&breakpoints->threads, (uint32_t)thread->tid);
    if (process->threads.count == 0) {
        word_map_remove(&breakpoints->processes, (uint32_t)thread->pid);
        VECTOR_FREE(&process->threads);
        free(process);
    }
    VECTOR_FREE(&thread->breakpoints);
    free(thread);
}

static void forget_process(struct breakpoints *breakpoints, pid_t pid)
{
    for (struct watched_process *process; (process = find(&breakpoints->processes, (uint32_t)pid));)
        forget_thread(breakpoints, process->threads.items[0]);
}

static bool has_entry(const struct call_entries *entries, struct call_entry entry)
{
    for (size_t i = 0; i < entries->count; i++) {
        if (entries->items[i].address == entry.address && entries->items[i].file == entry.file)
            return true;
    }
    return false;
}

static bool can_hook_loader(const struct breakpoints *breakpoints,
                            const struct call_entries *entries)
{
    return breakpoints->is_traced && entries->loader_hook && entries->count < MOST_BREAKPOINTS;
}

static bool needs_stop_for_frames(const struct breakpoints *breakpoints,
                                  const struct task_thread *thread)
{
    return breakpoints->is_traced && !breakpoints->sampler->rings.copier &&
           interpreters_has_any(&thread->process->interpreters);
}

static bool awaits_uprobe(const struct breakpoints *breakpoints,
                          const struct watched_thread *thread, struct call_entry entry)
{
    VECTOR_EACH(&thread->breakpoints, item) {
        if ((*item)->is_uprobe && !(*item)->is_removed && (*item)->entry.address == entry.address)
            return false;
    }
    return uprobes_suit(&breakpoints->uprobes, entry);
}

/* So that no sample is lost, a thread is held before its ring can fill. The BPF copier sees to that
 * itself. Otherwise it takes a second breakpoint with a longer interval, or where there is none to
 * spare, a signal at every sample. With BPF a spare one holds a thread that has earned a uprobe.
 * Returns how many there are. */
static size_t plan(struct breakpoints *breakpoints, const struct watched_thread *thread,
                   struct breakpoint wanted[static MOST_BREAKPOINTS])
{
    struct sampler *sampler = breakpoints->sampler;
    const struct call_entries *entries = &process_with_id(breakpoints, thread->pid)->entries;
    bool can_hold = breakpoints->is_traced && !thread->listener.is_found;
    size_t count = 0;
    for (; count < entries->count; count++)
        wanted[count] =
            (struct breakpoint){ entries->items[count], breakpoints->interval, can_hold };
    if (!can_hold)
        return count;
    if (can_hook_loader(breakpoints, entries))
        wanted[count++] = (struct breakpoint){ { entries->loader_hook }, 1, true };
    for (size_t i = 0; i < entries->count; i++) {
        if (count < MOST_BREAKPOINTS && awaits_uprobe(breakpoints, thread, entries->items[i]))
            wanted[count++] =
                (struct breakpoint){ { entries->items[i].address }, CALLS_BEFORE_UPROBE, true };
    }
    if (sampler->rings.copier ||
        needs_stop_for_frames(breakpoints, tasks_thread(&sampler->tasks, thread->pid, thread->tid)))
        return count;
    int64_t samples = (int64_t)(sampler->rings.bytes_each /
                                sampler->rings.attributes.sample_stack_user / HOLDS_IN_RING);
    for (size_t i = 0; i < entries->count && count < MOST_BREAKPOINTS; i++) {
        wanted[i].sends_signals = false;
        wanted[count++] = (struct breakpoint){ { entries->items[i].address },
                                               GREATER(samples, 1) * breakpoints->interval,
                                               true };
    }
    return count;
}

/* Only a thread that is held can change its interval without missing a call. */
static bool can_keep(const struct breakpoint *present, const struct breakpoint *wanted,
                     bool is_held)
{
    return present->entry.address == wanted->entry.address &&
           present->entry.file == wanted->entry.file && !present->is_removed &&
           (!is_held || present->interval == wanted->interval);
}

static void place(struct breakpoints *breakpoints, struct watched_thread *thread, bool is_held)
{
    struct breakpoint wanted[MOST_BREAKPOINTS];
    bool is_present[MOST_BREAKPOINTS] = { false };
    size_t count = plan(breakpoints, thread, wanted);
    VECTOR_EACH(&thread->breakpoints, item) {
        struct breakpoint *present = *item;
        size_t i = 0;
        while (i < count && !can_keep(present, &wanted[i], is_held))
            i++;
        if (i == count) {
            if (breakpoints->is_traced)
                breakpoint_remove(&breakpoints->uprobes, present);
            continue;
        }
        is_present[i] = true;
        if (wanted[i].sends_signals && !present->sends_signals) {
            VECTOR_EACH(&present->descriptors, descriptor)
                tracer_direct_signal(*descriptor, thread->tid);
            present->sends_signals = true;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!is_present[i])
            add_breakpoint(breakpoints, thread, &wanted[i]);
    }
}

struct loaded_search {
    const struct address_space *known;
    struct address_space loaded;
};

static void keep_if_known(void *context, const struct perf_mapping *record)
{
    struct loaded_search *search = context;
    const struct mapping *known = address_space_find(search->known, record->mapping.start);
    if (record->is_code && known)
        address_space_map(&search->loaded, *known);
}

/* The kernel's records do not tell what has been unmapped. /proc does, through any thread that has
 * not ended since. */
static void find_entries(struct breakpoints *breakpoints, struct watched_process *process)
{
    VECTOR_EACH(&process->threads, thread) {
        const struct task_process *image =
            tasks_thread(&breakpoints->sampler->tasks, (*thread)->pid, (*thread)->tid)->process;
        struct loaded_search search = { &image->space };
        proc_each_mapping((*thread)->tid, keep_if_known, &search);
        if (search.loaded.mappings.count == 0)
            continue;
        process->entries =
            call_functions_find(breakpoints->functions, &search.loaded, image->executable);
        address_space_free(&search.loaded);
        return;
    }
}

static void update_process(struct breakpoints *breakpoints, struct watched_process *process)
{
    struct call_entries before = process->entries;
    find_entries(breakpoints, process);
    process->has_changed = false;
    for (size_t i = 0; process->lateness && i < process->entries.count; i++) {
        if (!has_entry(&before, process->entries.items[i]))
            breakpoints->lateness = process->lateness;
    }
    process->lateness = LATE_NEVER;
    VECTOR_EACH(&process->threads, thread)
        place(breakpoints, *thread, false);
}

static void follow_listening(struct breakpoints *breakpoints, struct watched_thread *thread,
                             int64_t now_ns)
{
    struct watched_process *process = process_with_id(breakpoints, thread->pid);
    if (!breakpoints->is_traced ||
        !listeners_notice(&process->listener, &thread->listener, thread->tid, now_ns))
        return;
    VECTOR_EACH(&thread->breakpoints, item) {
        struct breakpoint *breakpoint = *item;
        if (breakpoint->is_uprobe)
            uprobes_mute(&breakpoints->uprobes, breakpoint->uprobe, thread->listener.is_found);
        VECTOR_EACH(&breakpoint->descriptors, descriptor)
            tracer_mute_signal(*descriptor, true);
        breakpoint->sends_signals = false;
    }
    place(breakpoints, thread, false);
}

void breakpoints_adopt(struct breakpoints *breakpoints, pid_t pid)
{
    thread_list threads = proc_threads(pid);
    VECTOR_EACH(&threads, tid)
        follow_listening(breakpoints, thread_with_id(breakpoints, pid, *tid), clock_now_ns());
    if (threads.count > 0)
        update_process(breakpoints, process_with_id(breakpoints, pid));
    VECTOR_FREE(&threads);
}

static void mark_as_changed(struct breakpoints *breakpoints, pid_t pid)
{
    struct watched_process *process = find(&breakpoints->processes, (uint32_t)pid);
    if (process && !process->has_changed)
        VECTOR_PUSH(&breakpoints->changed, pid);
    if (process)
        process->has_changed = true;
}

/* A thread that maps code is held before that runs: at the end of exec, or by its loader's hook. */
static enum lateness lateness_of(const struct breakpoints *breakpoints,
                                 const struct watched_process *process, pid_t tid)
{
    if (!breakpoints->is_traced)
        return LATE_UNTRACED;
    if (process->is_in_exec)
        return LATE_NEVER;
    if (!can_hook_loader(breakpoints, &process->entries))
        return LATE_WITHOUT_HOOK;
    const struct watched_thread *thread = find(&breakpoints->threads, (uint32_t)tid);
    bool is_muted = thread && thread->listener.is_found;
    return is_muted || proc_has_bit(tid, "status", "SigBlk", TRACER_SIGNAL - 1)
               ? LATE_SIGNAL_BLOCKED
               : LATE_NEVER;
}

/* A JIT changes its own mappings all the time, and those hold no function of a file. */
static void follow_mapping(struct breakpoints *breakpoints, struct perf_mapping record)
{
    struct watched_process *process = find(&breakpoints->processes, record.pid);
    bool matters = record.inode != 0;
    for (size_t i = 0; process && i < process->entries.count; i++)
        matters |= process->entries.items[i].address - record.mapping.start <
                   record.mapping.end - record.mapping.start;
    if (!process || !record.is_code || !matters)
        return;
    mark_as_changed(breakpoints, (pid_t)record.pid);
    if (!process->lateness)
        process->lateness = lateness_of(breakpoints, process, (pid_t)record.tid);
}

static void follow_fork(struct breakpoints *breakpoints, struct cursor body, int64_t time_ns)
{
    pid_t pid = (pid_t)cursor_u32(&body);
    pid_t parent_pid = (pid_t)cursor_u32(&body);
    pid_t tid = (pid_t)cursor_u32(&body);
    const struct watched_thread *parent = find(&breakpoints->threads, cursor_u32(&body));
    if (find(&breakpoints->threads, (uint32_t)tid))
        return;
    struct watched_thread *thread = thread_with_id(breakpoints, pid, tid);
    const struct watched_process *parents = find(&breakpoints->processes, (uint32_t)parent_pid);
    if (pid != parent_pid && parents)
        process_with_id(breakpoints, pid)->entries = parents->entries;
    if (!parents || parents->has_changed)
        mark_as_changed(breakpoints, pid);
    for (size_t i = 0; !breakpoints->is_traced && parent && i < parent->breakpoints.count; i++) {
        if (parent->breakpoints.items[i]->placed_ns < time_ns)
            VECTOR_PUSH(&thread->breakpoints, parent->breakpoints.items[i]);
    }
    place(breakpoints, thread, false);
}

void breakpoints_follow(struct breakpoints *breakpoints, const struct ring_record *record)
{
    struct cursor body = record->body;
    uint32_t type = record->header.type;
    if (perf_is_mapping(record->header)) {
        follow_mapping(breakpoints, perf_mapping_parse(record->header, body));
    } else if (type == PERF_RECORD_FORK) {
        follow_fork(breakpoints, body, record->time_ns);
    } else if (type == PERF_RECORD_EXIT) {
        cursor_u64(&body);
        struct watched_thread *thread = find(&breakpoints->threads, cursor_u32(&body));
        if (thread)
            forget_thread(breakpoints, thread);
    } else if (type == PERF_RECORD_COMM && (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
        pid_t pid = (pid_t)cursor_u32(&body);
        forget_process(breakpoints, pid);
        thread_with_id(breakpoints, pid, pid);
        process_with_id(breakpoints, pid)->is_in_exec = true;
    }
}

void breakpoints_update(struct breakpoints *breakpoints)
{
    VECTOR_EACH(&breakpoints->changed, pid) {
        struct watched_process *process = find(&breakpoints->processes, (uint32_t)*pid);
        if (process && process->has_changed)
            update_process(breakpoints, process);
    }
    breakpoints->changed.count = 0;
    int64_t now_ns = clock_now_ns();
    VECTOR_EACH(&breakpoints->threads.entries, entry)
        follow_listening(breakpoints, (struct watched_thread *)(uintptr_t)entry->value, now_ns);
}

static void count_sample(struct breakpoints *breakpoints, struct task_thread *thread,
                         struct breakpoint *breakpoint, struct taken_sample *sample)
{
    struct watched_thread *watched = find(&breakpoints->threads, (uint32_t)thread->tid);
    if (watched && !watched->has_described_entries) {
        const struct call_entries *entries = &process_with_id(breakpoints, watched->pid)->entries;
        for (size_t i = 0; i < entries->count; i++)
            breakpoint_describe_entry(breakpoints->sampler, thread, entries->items[i]);
        watched->has_described_entries = true;
    }
    sample->period = breakpoint->interval;
    breakpoint->sampled += breakpoint->interval;
}

bool breakpoints_weigh(struct breakpoints *breakpoints, struct task_thread *thread, uint64_t event,
                       struct taken_sample *sample)
{
    struct breakpoint *breakpoint = find(&breakpoints->by_event, event);
    struct watched_thread *watched = find(&breakpoints->threads, (uint32_t)thread->tid);
    if (!breakpoint)
        return false;
    /* Other code has taken the function's place. */
    const struct mapping *mapping =
        address_space_find(&thread->process->space, breakpoint->entry.address);
    if (!mapping || mapping->file != breakpoint->entry.file) {
        breakpoint->calls -= breakpoint->interval;
        return false;
    }
    if (watched && needs_stop_for_frames(breakpoints, thread)) {
        watched->awaited = breakpoint;
        return false;
    }
    if (breakpoint->is_uprobe)
        sample->user.start.pc = breakpoint->entry.address; /* it may lie past an endbr64 */
    count_sample(breakpoints, thread, breakpoint, sample);
    return true;
}

/* For a thread that stands at `pc`, where a breakpoint has just counted it. */
static void change_to_uprobe(struct breakpoints *breakpoints, struct watched_thread *thread,
                             uintptr_t pc)
{
    struct breakpoint *old = NULL;
    VECTOR_EACH(&thread->breakpoints, item) {
        if ((*item)->entry.file && (*item)->entry.address == pc && (*item)->descriptors.count > 0)
            old = *item;
    }
    struct event_count so_far = { 0 };
    if (!old || !uprobes_suit(&breakpoints->uprobes, old->entry) ||
        !event_count_read(&so_far, old->descriptors.items[0]) || so_far.count < CALLS_BEFORE_UPROBE)
        return;
    uint64_t event;
    int number = uprobes_add(&breakpoints->uprobes, thread->tid, old->entry, old->interval, &event);
    if (number < 0)
        return;
    breakpoint_remove(&breakpoints->uprobes, old);
    struct breakpoint *uprobe = memory_allocate(1, sizeof *uprobe);
    *uprobe =
        (struct breakpoint){ old->entry, old->interval, true, .is_uprobe = true, .uprobe = number };
    VECTOR_PUSH(&uprobe->events, event);
    *word_map_at(&breakpoints->by_event, event) = (uintptr_t)uprobe;
    VECTOR_PUSH(&thread->breakpoints, uprobe);
}

void breakpoints_prepare(struct breakpoints *breakpoints, pid_t tid, struct thread_sample stop)
{
    struct watched_thread *thread = find(&breakpoints->threads, (uint32_t)tid);
    if (!thread)
        return;
    struct sampler *sampler = breakpoints->sampler;
    struct task_thread *task = tasks_thread(&sampler->tasks, thread->pid, tid);
    struct breakpoint *awaited = thread->awaited;
    thread->awaited = NULL;
    if (awaited && stop.start.pc - awaited->entry.address < SKID_BYTES) {
        stop.time_ns = clock_now_ns();
        stop.is_still = true;
        struct taken_sample sample = { thread->pid, tid, .user = stop };
        count_sample(breakpoints, task, awaited, &sample);
        sampler_add(sampler, &sample);
    }
    struct watched_process *process = process_with_id(breakpoints, thread->pid);
    process->is_in_exec = false;
    /* dlclose leaves no record, and a VM that is starting loads libraries before it runs code. */
    if (process->has_changed || stop.start.pc - process->entries.loader_hook < SKID_BYTES) {
        update_process(breakpoints, process);
        live_stacks_discover(sampler->stacks, task->process);
    }
    change_to_uprobe(breakpoints, thread, stop.start.pc);
    place(breakpoints, thread, true);
}

void breakpoints_disable(const struct breakpoints *breakpoints)
{
    VECTOR_EACH(&breakpoints->by_event.entries, entry)
        breakpoint_remove(&breakpoints->uprobes, (struct breakpoint *)(uintptr_t)entry->value);
}

void breakpoints_finish(struct breakpoints *breakpoints)
{
    while (breakpoints->threads.entries.count > 0)
        forget_thread(
            breakpoints,
            (struct watched_thread *)(uintptr_t)breakpoints->threads.entries.items[0].value);
    VECTOR_EACH(&breakpoints->inherited, breakpoint)
        settle(breakpoints, tasks_first_thread(&breakpoints->sampler->tasks), *breakpoint);
    uprobes_close(&breakpoints->uprobes);
    word_map_free(&breakpoints->processes);
    word_map_free(&breakpoints->threads);
    word_map_free(&breakpoints->by_event);
    VECTOR_FREE(&breakpoints->changed);
    VECTOR_FREE(&breakpoints->inherited);
}
