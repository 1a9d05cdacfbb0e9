#include "tool/process/tasks.h"

#include "common/base/text.h"
#include "tool/process/moved_code.h"
#include "tool/process/proc.h"

struct mapping_target {
    struct tasks *tasks;
    struct task_thread *thread;
};

static void *find(const struct word_map *map, pid_t id)
{
    const uint64_t *pointer = word_map_find(map, (uint32_t)id);
    return pointer ? (void *)(uintptr_t)*pointer : NULL;
}

static void set(struct word_map *map, pid_t id, const void *pointer)
{
    if (pointer)
        *word_map_at(map, (uint32_t)id) = (uintptr_t)pointer;
    else
        word_map_remove(map, (uint32_t)id);
}

static void release_process(struct tasks *tasks, struct task_process *process)
{
    if (!process || --process->users > 0)
        return;
    if (find(&tasks->processes, process->pid) == process)
        set(&tasks->processes, process->pid, NULL);
    if (process->data)
        tasks->hooks->free_process(process->data);
    interpreters_free(&process->interpreters);
    address_space_free(&process->space);
    free(process);
}

void tasks_remove_thread(struct tasks *tasks, pid_t tid)
{
    struct task_thread *thread = find(&tasks->threads, tid);
    if (!thread)
        return;
    set(&tasks->threads, tid, NULL);
    if (thread->data)
        tasks->hooks->free_thread(thread->data);
    release_process(tasks, thread->process);
    goroutine_copy_free(&thread->goroutine);
    free(thread);
}

static struct task_thread *add_thread(struct tasks *tasks, struct task_process *process, pid_t tid,
                                      const char *name)
{
    struct task_thread *thread = memory_allocate(1, sizeof *thread);
    thread->tid = tid;
    thread->process = process;
    text_copy(thread->name, sizeof thread->name, name);
    process->users++;
    tasks_remove_thread(tasks, tid);
    set(&tasks->threads, tid, thread);
    return thread;
}

static struct task_process *add_process(struct tasks *tasks, pid_t pid, const char *name)
{
    struct task_process *process = memory_allocate(1, sizeof *process);
    process->pid = pid;
    process->losses_seen = tasks->losses;
    text_copy(process->name, sizeof process->name, name);
    set(&tasks->processes, pid, process);
    return process;
}

static struct mapping mapping_of(const struct mapping_target *target,
                                 const struct perf_mapping *record)
{
    struct mapping mapping = record->mapping;
    mapping.file = target->tasks->hooks->find_file(target->tasks->context, target->thread, record);
    if (target->tasks->is_live)
        interpreters_notice(&target->thread->process->interpreters, &mapping);
    return mapping;
}

static void add_mapping(struct task_process *process, struct mapping mapping)
{
    address_space_map(&process->space, mapping);
    /* exec maps the program first, and in /proc it comes before its libraries. */
    if (!process->executable)
        process->executable = mapping.file;
}

static void add_listed_mapping(void *context, const struct perf_mapping *record)
{
    struct mapping_target *target = context;
    if (record->is_code)
        add_mapping(target->thread->process, mapping_of(target, record));
}

static void add_moved_code(void *context, const struct perf_mapping *original, bool is_program)
{
    struct mapping_target *target = context;
    struct mapping mapping = mapping_of(target, original);
    address_space_map(&target->thread->process->space, mapping);
    if (is_program)
        target->thread->process->executable = mapping.file;
}

/* By a thread's id, for a process whose first thread has ended shows no mappings under its own. */
void tasks_read_mappings(struct tasks *tasks, struct task_thread *thread)
{
    struct mapping_target target = { tasks, thread };
    proc_each_mapping(thread->tid, add_listed_mapping, &target);
    moved_code_each(thread->tid, add_moved_code, &target);
    thread->process->losses_seen = tasks->losses;
}

struct task_thread *tasks_find_thread(const struct tasks *tasks, pid_t tid)
{
    return find(&tasks->threads, tid);
}

static struct task_thread *add_unknown_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
    char name[TASK_NAME_BYTES] = "";
    struct task_process *process = find(&tasks->processes, pid);
    if (!process && tasks->is_live)
        proc_thread_name(pid, name);
    process = process ? process : add_process(tasks, pid, name);
    if (tasks->is_live)
        proc_thread_name(tid, name);
    struct task_thread *thread = add_thread(tasks, process, tid, name[0] ? name : process->name);
    if (tasks->is_live && process->space.mappings.count == 0)
        tasks_read_mappings(tasks, thread);
    return thread;
}

struct task_thread *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
    struct task_thread *thread = find(&tasks->threads, tid);
    if (!thread || thread->process->pid != pid)
        thread = add_unknown_thread(tasks, pid, tid);
    if (tasks->is_live && thread->process->losses_seen != tasks->losses)
        tasks_read_mappings(tasks, thread);
    return thread;
}

static void keep_as_first(struct tasks *tasks, struct task_process *process)
{
    process->users++;
    release_process(tasks, tasks->first);
    tasks->first = process;
}

void tasks_adopt(struct tasks *tasks, pid_t pid, bool is_running)
{
    char name[TASK_NAME_BYTES];
    proc_thread_name(pid, name);
    struct task_process *process = add_process(tasks, pid, name);
    if (tasks->first)
        tasks->has_seen_child = true;
    else
        keep_as_first(tasks, process);
    add_thread(tasks, process, pid, name);
    thread_list threads = is_running ? proc_threads(pid) : (thread_list){ 0 };
    VECTOR_EACH(&threads, tid) {
        struct task_thread *thread = tasks_thread(tasks, pid, *tid);
        if (process->space.mappings.count == 0)
            tasks_read_mappings(tasks, thread);
    }
    VECTOR_FREE(&threads);
}

struct task_thread *tasks_first_thread(struct tasks *tasks)
{
    struct task_thread *thread = find(&tasks->threads, tasks->first->pid);
    if (thread && thread->process == tasks->first)
        return thread;
    return add_thread(tasks, tasks->first, tasks->first->pid, tasks->first->name);
}

/* A file's code that lies in the range, clipped to it; or a mapping without a file. */
static struct mapping file_code_within(const struct address_space *space, struct mapping range)
{
    const struct mapping *old = address_space_find(space, range.start);
    old = old && old->file ? old : address_space_find(space, range.end - 1);
    old = old && old->file ? old
                           : address_space_find(space, range.start + (range.end - range.start) / 2);
    if (!old)
        return (struct mapping){ 0 };
    uint64_t start = GREATER(old->start, range.start);
    return (struct mapping){ start, LESSER(old->end, range.end), old->offset + (start - old->start),
                             old->file };
}

/* Memory without a file that takes the place of a file's code may be a copy on huge pages. It is
 * one if the file is still loaded, as the program always is. */
static void follow_mapping(struct tasks *tasks, struct perf_mapping record)
{
    if (!record.is_code)
        return;
    struct mapping_target target = { tasks,
                                     tasks_thread(tasks, (pid_t)record.pid, (pid_t)record.tid) };
    struct task_process *process = target.thread->process;
    struct mapping mapping = mapping_of(&target, &record);
    bool lacks_file = !mapping.file || strstr(record.path, " (deleted)");
    struct mapping replaced =
        lacks_file ? file_code_within(&process->space, mapping) : (struct mapping){ 0 };
    add_mapping(process, mapping);
    if (replaced.file && replaced.file == process->executable)
        address_space_map(&process->space, replaced);
    else if (replaced.file && tasks->is_live)
        moved_code_each(target.thread->tid, add_moved_code, &target);
}

static void follow_name(struct tasks *tasks, struct perf_event_header header, struct cursor body)
{
    pid_t pid = (pid_t)cursor_u32(&body);
    pid_t tid = (pid_t)cursor_u32(&body);
    const char *name = cursor_string(&body);
    if (body.failed)
        return;
    if (header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        struct task_process *process =
            add_thread(tasks, add_process(tasks, pid, name), tid, name)->process;
        if (tasks->first && pid == tasks->first->pid)
            keep_as_first(tasks, process);
        return;
    }
    struct task_thread *thread = tasks_thread(tasks, pid, tid);
    text_copy(thread->name, sizeof thread->name, name);
    if (thread->data)
        tasks->hooks->renamed(thread);
}

static void follow_fork_or_exit(struct tasks *tasks, uint32_t type, struct cursor body)
{
    pid_t pid = (pid_t)cursor_u32(&body);
    pid_t parent_pid = (pid_t)cursor_u32(&body);
    pid_t tid = (pid_t)cursor_u32(&body);
    pid_t parent_tid = (pid_t)cursor_u32(&body);
    /* perf makes up forks, without a time, for the threads that were running already. */
    if (cursor_u64(&body) == 0)
        return;
    if (type == PERF_RECORD_EXIT) {
        /* A recording of whole processors has samples from the last steps of an exit. */
        if (tasks->is_live)
            tasks_remove_thread(tasks, tid);
        return;
    }
    const struct task_thread *parent = tasks_thread(tasks, parent_pid, parent_tid);
    struct task_process *process = parent->process;
    if (pid != parent_pid) {
        tasks->has_seen_child = true;
        tasks->copied_mappings += parent->process->space.mappings.count;
        process = add_process(tasks, pid, parent->process->name);
        address_space_copy(&process->space, &parent->process->space);
        interpreters_fork(&process->interpreters, &parent->process->interpreters);
        process->executable = parent->process->executable;
        process->is_copy_of_first =
            parent->process == tasks->first || parent->process->is_copy_of_first;
        process->forked_from = parent->process->number;
    }
    add_thread(tasks, process, tid, parent->name);
}

void tasks_follow(struct tasks *tasks, struct perf_event_header header, struct cursor body)
{
    if (perf_is_mapping(header) && !perf_is_in_kernel(header))
        follow_mapping(tasks, perf_mapping_parse(header, body));
    else if (header.type == PERF_RECORD_COMM)
        follow_name(tasks, header, body);
    else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT)
        follow_fork_or_exit(tasks, header.type, body);
    else if (header.type == PERF_RECORD_LOST)
        tasks->losses++;
}

struct sample_unwinder *tasks_unwinder(struct tasks *tasks)
{
    if (!tasks->unwinder)
        tasks->unwinder = sample_unwinder_create(tasks->files);
    return tasks->unwinder;
}

const struct walk *tasks_unwind(struct tasks *tasks, struct task_thread *thread,
                                const struct perf_sample *sample)
{
    struct copied_sample copied = {
        .space = &thread->process->space,
        .start = stack_copy_first_frame(sample->copy),
        .stack = sample->copy.stack,
        .chain = perf_chain_part(sample->chain, PERF_CONTEXT_USER),
        .is_main_thread = thread->tid == thread->process->pid,
        .live_tid = tasks->is_live ? thread->tid : 0,
        .time_ns = (int64_t)sample->time_ns,
        .goroutine = &thread->goroutine,
        .most_frames = STACK_MAX_FRAMES,
    };
    cursor_u64(&copied.chain); /* the pc */
    return sample_unwinder_walk(tasks_unwinder(tasks), &copied, &thread->start);
}

void tasks_free(struct tasks *tasks)
{
    while (tasks->threads.entries.count > 0)
        tasks_remove_thread(tasks, (pid_t)tasks->threads.entries.items[0].key);
    release_process(tasks, tasks->first);
    word_map_free(&tasks->threads);
    word_map_free(&tasks->processes);
    if (tasks->unwinder)
        sample_unwinder_free(tasks->unwinder);
}
