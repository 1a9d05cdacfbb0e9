#include "tool/sources/kernel/tasks.h"
#include "tool/formats/symbol_list.h"

#include "common/spool/kernel.h"
#include "tool/sources/kernel/generated.h"
#include "tool/util/file.h"

struct mapping_target {
    struct tasks *tasks;
    struct task_thread *thread;
};

static void *find(const struct word_map *map, pid_t id)
{
    const uint64_t *pointer = word_map_find(map, (uint64_t)id);
    return pointer ? (void *)(uintptr_t)*pointer : NULL;
}

static void set(struct word_map *map, pid_t id, const void *pointer)
{
    *word_map_at(map, (uint64_t)id) = (uintptr_t)pointer;
}

static void release_process(struct tasks *tasks, struct task_process *process)
{
    if (!process || --process->users > 0)
        return;
    if (find(&tasks->processes, process->pid) == process)
        set(&tasks->processes, process->pid, NULL);
    if (process->spool)
        spool_close(process->spool);
    jit_witness_release(&process->witness);
    address_space_free(&process->space);
    word_map_free(&process->described_files);
    free(process);
}

static void remove_thread(struct tasks *tasks, pid_t tid)
{
    struct task_thread *thread = find(&tasks->threads, tid);
    if (!thread)
        return;
    set(&tasks->threads, tid, NULL);
    release_process(tasks, thread->process);
    word_map_free(&thread->event_of_processor);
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
    remove_thread(tasks, tid);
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

static bool is_ruby(const char *path)
{
    const char *name = file_base_name(path);
    return strncmp(name, "libruby", strlen("libruby")) == 0 ||
           (strncmp(name, "ruby", strlen("ruby")) == 0 &&
            !name[strlen("ruby") + strspn(name + strlen("ruby"), "0123456789.")]);
}

static void add_mapping(void *context, const struct perf_mapping *record)
{
    struct mapping_target *target = context;
    struct task_process *process = target->thread->process;
    struct mapping mapping = record->mapping;
    mapping.file = live_files_get(&target->tasks->files, target->thread->tid, record);
    address_space_map(&process->space, mapping);
    /* exec maps the program first, and in /proc it comes before its libraries. */
    if (!process->executable)
        process->executable = mapping.file;
    target->tasks->has_seen_ruby |= is_ruby(record->path);
    generated_note_mapping(target->tasks, target->thread, record);
}

/* By a thread's id, for a process whose first thread has ended shows no mappings under its own. */
static void read_mappings(struct tasks *tasks, struct task_thread *thread)
{
    proc_each_mapping(thread->tid, add_mapping, &(struct mapping_target){ tasks, thread });
    thread->process->losses_seen = tasks->losses;
}

struct task_thread *tasks_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
    struct task_thread *thread = find(&tasks->threads, tid);
    if (!thread || thread->process->pid != pid) {
        char name[sizeof thread->name];
        struct task_process *process = find(&tasks->processes, pid);
        if (!process) {
            proc_thread_name(pid, name);
            process = add_process(tasks, pid, name);
        }
        proc_thread_name(tid, name);
        thread = add_thread(tasks, process, tid, name[0] ? name : process->name);
        if (process->space.mappings.count == 0)
            read_mappings(tasks, thread);
    }
    if (thread->process->losses_seen != tasks->losses)
        read_mappings(tasks, thread);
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
    char name[16];
    proc_thread_name(pid, name);
    keep_as_first(tasks, add_process(tasks, pid, name));
    add_thread(tasks, tasks->first, pid, name);
    thread_list threads = is_running ? proc_threads(pid) : (thread_list){ 0 };
    VECTOR_EACH(&threads, tid) {
        struct task_thread *thread = tasks_thread(tasks, pid, *tid);
        if (tasks->first->space.mappings.count == 0)
            read_mappings(tasks, thread);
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

static void follow_mapping(struct tasks *tasks, const struct ring_record *record)
{
    struct cursor body = record->body;
    pid_t pid = (pid_t)cursor_u32(&body);
    pid_t tid = (pid_t)cursor_u32(&body);
    struct perf_mapping mapping = perf_mapping_parse(record->header, record->body);
    add_mapping(&(struct mapping_target){ tasks, tasks_thread(tasks, pid, tid) }, &mapping);
}

static void follow_name(struct tasks *tasks, const struct ring_record *record)
{
    struct cursor body = record->body;
    pid_t pid = (pid_t)cursor_u32(&body);
    pid_t tid = (pid_t)cursor_u32(&body);
    const char *name = cursor_string(&body);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        struct task_process *process =
            add_thread(tasks, add_process(tasks, pid, name), tid, name)->process;
        if (pid == tasks->first->pid)
            keep_as_first(tasks, process);
        return;
    }
    struct task_thread *thread = tasks_thread(tasks, pid, tid);
    text_copy(thread->name, sizeof thread->name, name);
    if (thread->writer.spool)
        writer_describe_thread(&thread->writer, (uint32_t)tid, name);
}

static void follow_birth_or_end(struct tasks *tasks, const struct ring_record *record)
{
    struct cursor body = record->body;
    pid_t pid = (pid_t)cursor_u32(&body);
    pid_t parent_pid = (pid_t)cursor_u32(&body);
    pid_t tid = (pid_t)cursor_u32(&body);
    pid_t parent_tid = (pid_t)cursor_u32(&body);
    if (record->header.type == PERF_RECORD_EXIT) {
        remove_thread(tasks, tid);
        return;
    }
    const struct task_thread *parent = tasks_thread(tasks, parent_pid, parent_tid);
    struct task_process *process = parent->process;
    if (pid != parent_pid) {
        tasks->has_seen_child = true;
        process = add_process(tasks, pid, parent->process->name);
        address_space_copy(&process->space, &parent->process->space);
        process->executable = parent->process->executable;
        process->forked_from = parent->process->spool ? parent->process->spool->number : 0;
    }
    add_thread(tasks, process, tid, parent->name);
}

void tasks_follow(struct tasks *tasks, const struct ring_record *record)
{
    uint32_t type = record->header.type;
    if (type == PERF_RECORD_MMAP2)
        follow_mapping(tasks, record);
    else if (type == PERF_RECORD_COMM)
        follow_name(tasks, record);
    else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
        follow_birth_or_end(tasks, record);
}

static void describe_source(const struct tasks *tasks, struct spool_writer *writer)
{
    char *boot = symbol_list_boot_id();
    writer_add(writer, RECORD_KERNEL_SOURCE, tasks->event_name, strlen(tasks->event_name) + 1, boot,
               strlen(boot) + 1);
    free(boot);
}

struct spool_writer *tasks_writer(struct tasks *tasks, struct task_thread *thread)
{
    struct task_process *process = thread->process;
    bool is_first_use = !process->has_tried_spool;
    if (is_first_use) {
        /* The kernel cuts a process's name to 15 bytes. */
        const char *whole = process->executable ? file_base_name(process->executable->path) : "";
        bool is_cut = strncmp(whole, process->name, sizeof process->name - 1) == 0;
        struct spool_origin origin = { .pid = (uint32_t)process->pid,
                                       .forked_from = process->forked_from,
                                       .program = is_cut ? whole : process->name };
        process->spool = spool_create(tasks->recording, tasks->folder, &origin);
        process->has_tried_spool = true;
    }
    if (!process->spool)
        return NULL;
    if (!thread->writer.spool) {
        writer_open(&thread->writer, process->spool, &tasks->recording->settings);
        writer_describe_thread(&thread->writer, (uint32_t)thread->tid, thread->name);
    }
    if (is_first_use)
        describe_source(tasks, &thread->writer);
    return &thread->writer;
}

void tasks_describe_module(struct tasks *tasks, struct task_thread *thread, frame_word word)
{
    struct task_process *process = thread->process;
    uint32_t number = frame_native_module(word);
    uint64_t *is_described = word_map_at(&process->described_files, number);
    if (*is_described)
        return;
    const struct mapped_file *file = &tasks->files.files.items[number - 1]->mapped;
    VECTOR_EACH(&process->space.mappings, mapping) {
        if (mapping->file == file && !*is_described) {
            live_files_describe(&tasks->files, mapping, file == process->executable,
                                &thread->writer);
            *is_described = true;
        }
    }
}

void tasks_free(struct tasks *tasks)
{
    VECTOR_EACH(&tasks->threads.entries, entry)
        remove_thread(tasks, (pid_t)entry->key);
    release_process(tasks, tasks->first);
    word_map_free(&tasks->threads);
    word_map_free(&tasks->processes);
    live_files_free(&tasks->files);
}
