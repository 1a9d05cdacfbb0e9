#include "tool/formats/perf_tasks.h"

#include "tool/formats/import.h"
#include "tool/formats/limits.h"
#include "tool/util/units.h"

enum { MAPPING_HAS_BUILD_ID = 1 << 14, BUILD_ID_BYTES = 20 };

static const char kernel_path[] = "[kernel.kallsyms]";

/* The pointer holds until the next call. */
static struct perf_process *process_for(struct perf_tasks *tasks, uint32_t pid)
{
    uint64_t *number = word_map_at(&tasks->process_of_pid, pid);
    if (!*number)
        *number = VECTOR_PUSH(&tasks->processes, (struct perf_process){ .pid = pid }) + 1;
    return &tasks->processes.items[*number - 1];
}

static bool is_mapping(struct perf_event_header header)
{
    return header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2;
}

static bool is_in_kernel(struct perf_event_header header)
{
    unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode == PERF_RECORD_MISC_KERNEL;
}

struct perf_mapping perf_mapping_parse(struct perf_event_header header, struct cursor body)
{
    struct perf_mapping record = { .is_code = !(header.misc & PERF_RECORD_MISC_MMAP_DATA) };
    record.pid = cursor_u32(&body);
    cursor_u32(&body);
    record.mapping.start = cursor_u64(&body);
    record.mapping.end = record.mapping.start + cursor_u64(&body);
    record.mapping.offset = cursor_u64(&body);
    if (header.type == PERF_RECORD_MMAP2) {
        struct cursor identity = cursor_slice(&body, 4 + BUILD_ID_BYTES);
        if (header.misc & MAPPING_HAS_BUILD_ID) {
            size_t size = cursor_u32(&identity) & 0xff;
            record.build_id = (struct build_id){ identity.next, LESSER(size, BUILD_ID_BYTES) };
        } else {
            cursor_u64(&identity);
            record.inode = cursor_u64(&identity);
        }
        cursor_u64(&body);
    }
    const char *path = cursor_string(&body);
    record.is_code &= !body.failed;
    record.path = path ? path : "";
    return record;
}

bool perf_mapping_is_anonymous(const char *path)
{
    static const char *const starts[] = { "//anon", "/dev/zero", "/anon_hugepage", "/memfd:",
                                          "/SYSV",  "[anon",     "[heap",          "[stack" };
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (strncmp(path, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return !*path;
}

static struct build_id build_id_of(const struct perf_tasks *tasks, struct build_id own,
                                   const char *path)
{
    return own.size || !tasks->find_build_id ? own : tasks->find_build_id(tasks->context, path);
}

struct mapped_file *perf_tasks_file_of(struct perf_tasks *tasks, struct perf_event_header header,
                                       struct cursor body)
{
    if (!is_mapping(header) || is_in_kernel(header))
        return NULL;
    struct perf_mapping record = perf_mapping_parse(header, body);
    if (!record.is_code || perf_mapping_is_anonymous(record.path))
        return NULL;
    return mapped_files_get(&tasks->files, record.path,
                            build_id_of(tasks, record.build_id, record.path), record.inode);
}

/* The kernel's own record names a symbol after its path, and gives its address as the offset. */
static void follow_mapping(struct perf_tasks *tasks, struct perf_event_header header,
                           struct cursor body)
{
    struct perf_mapping record = perf_mapping_parse(header, body);
    if (is_in_kernel(header) && strncmp(record.path, kernel_path, strlen(kernel_path)) == 0) {
        struct build_id id = build_id_of(tasks, record.build_id, kernel_path);
        const char *landmark = record.path + strlen(kernel_path);
        id.bytes = id.size ? arena_copy(&tasks->files.arena, id.bytes, id.size) : NULL;
        landmark = arena_copy(&tasks->files.arena, landmark, strlen(landmark));
        tasks->kernel = (struct kernel_identity){ id, landmark, record.mapping.offset };
    } else if (!is_in_kernel(header) && record.is_code) {
        record.mapping.file = perf_tasks_file_of(tasks, header, body);
        address_space_map(&process_for(tasks, record.pid)->space, record.mapping);
    }
}

static void follow_name(struct perf_tasks *tasks, struct perf_event_header header,
                        struct cursor body)
{
    uint32_t pid = cursor_u32(&body);
    uint32_t tid = cursor_u32(&body);
    *word_map_at(&tasks->name_of_tid, tid) =
        builder_string(tasks->files.profile, cursor_string(&body));
    if (header.misc & PERF_RECORD_MISC_COMM_EXEC)
        address_space_free(&process_for(tasks, pid)->space);
}

static bool follow_fork(struct perf_tasks *tasks, struct perf_event_header header,
                        struct cursor body, struct error *error)
{
    uint32_t pid = cursor_u32(&body);
    uint32_t parent_pid = cursor_u32(&body);
    uint32_t tid = cursor_u32(&body);
    uint64_t name = *word_map_at(&tasks->name_of_tid, cursor_u32(&body));
    if (name)
        *word_map_at(&tasks->name_of_tid, tid) = name;
    /* perf marks the forks that it makes up for processes that were running already. */
    if (pid == parent_pid || (header.misc & PERF_RECORD_MISC_FORK_EXEC))
        return true;
    struct address_space parent = process_for(tasks, parent_pid)->space;
    tasks->copied_mappings += parent.mappings.count;
    if (tasks->copied_mappings > LIMIT_MAPPINGS)
        return error_set(error, "the processes have more than the limit of %s mappings",
                         units_count(LIMIT_MAPPINGS).text);
    address_space_copy(&process_for(tasks, pid)->space, &parent);
    return true;
}

bool perf_tasks_follow(struct perf_tasks *tasks, struct perf_event_header header,
                       struct cursor body, struct error *error)
{
    if (is_mapping(header))
        follow_mapping(tasks, header, body);
    else if (header.type == PERF_RECORD_COMM)
        follow_name(tasks, header, body);
    return header.type != PERF_RECORD_FORK || follow_fork(tasks, header, body, error);
}

static void add_pseudo_frame(struct perf_tasks *tasks, const char *name, enum category category)
{
    VECTOR_PUSH(&tasks->frames, builder_pseudo_frame(tasks->files.profile, name, category));
}

static void add_frames(struct perf_tasks *tasks, struct frame_list frames)
{
    for (size_t i = frames.count; i-- > 0;)
        VECTOR_PUSH(&tasks->frames, frames.items[i]);
}

static void add_kernel_address(struct perf_tasks *tasks, uint64_t address)
{
    if (!tasks->has_read_kernel)
        symbol_list_read_kernel(&tasks->kernel_symbols, &tasks->kernel);
    tasks->has_read_kernel = true;
    frame_id frame = symbol_list_frame(&tasks->kernel_symbols, tasks->files.profile, address);
    if (frame)
        VECTOR_PUSH(&tasks->frames, frame);
    else
        add_pseudo_frame(tasks, FRAME_NAME_KERNEL, CATEGORY_KERNEL);
}

static void add_user_address(struct perf_tasks *tasks, struct perf_process *process,
                             uint64_t address)
{
    const struct mapping *mapping = address_space_find(&process->space, address);
    struct frame_list frames = mapping_frames(&tasks->files, mapping, address);
    frame_id frame = 0;
    if (mapping && !mapping->file) {
        if (!process->has_read_perf_map)
            symbol_list_read_perf_map(&process->perf_map, process->pid);
        process->has_read_perf_map = true;
        frame = symbol_list_frame(&process->perf_map, tasks->files.profile, address);
    } else if (mapping && !frames.count) {
        frame = mapped_file_unnamed_frame(&tasks->files, mapping->file,
                                          address - mapping->start + mapping->offset, true);
    }
    if (frames.count)
        add_frames(tasks, frames);
    else if (frame)
        VECTOR_PUSH(&tasks->frames, frame);
    else
        add_pseudo_frame(tasks, FRAME_NAME_UNKNOWN, CATEGORY_NATIVE);
}

/* After each mark comes an interrupted address, and then return addresses. */
static void add_chain(struct perf_tasks *tasks, struct perf_process *process, struct cursor chain,
                      bool skips_user)
{
    uint64_t context = PERF_CONTEXT_USER;
    for (bool is_first = true; cursor_left(&chain);) {
        uint64_t word = cursor_u64(&chain);
        if (word >= PERF_CONTEXT_MAX)
            context = word;
        else if (context == PERF_CONTEXT_KERNEL)
            add_kernel_address(tasks, word - !is_first);
        else if (context != PERF_CONTEXT_USER)
            add_pseudo_frame(tasks, FRAME_NAME_UNKNOWN, CATEGORY_NATIVE);
        else if (!skips_user)
            add_user_address(tasks, process, word - !is_first);
        is_first = word >= PERF_CONTEXT_MAX;
    }
}

static void add_walk(struct perf_tasks *tasks, struct perf_process *process,
                     const struct walk *walk)
{
    for (size_t i = 0; i < walk->count; i++) {
        frame_word word = walk->frames[i].word;
        if (frame_kind_of(word) == FRAME_NATIVE) {
            struct mapped_file *file = tasks->files.files.items[frame_native_module(word) - 1];
            add_frames(tasks, symbolizer_resolve(file->binary, frame_native_address(word)));
        } else if (frame_kind_of(word) == FRAME_GENERATED) {
            add_user_address(tasks, process, frame_payload(word));
        } else {
            bool is_omitted = word == frame_pseudo(PSEUDO_OMITTED);
            add_pseudo_frame(tasks, is_omitted ? FRAME_NAME_OMITTED : FRAME_NAME_TRUNCATED,
                             CATEGORY_NATIVE);
        }
    }
}

static void gather_frames(struct perf_tasks *tasks, struct perf_event_header header,
                          const struct perf_sample *sample)
{
    struct perf_process *process = process_for(tasks, sample->pid);
    const struct walk *walk = &(struct walk){ 0 };
    if (cursor_left(&sample->copy.stack) && !tasks->is_foreign) {
        if (!tasks->unwinder)
            tasks->unwinder = copy_unwinder_create(&tasks->files);
        walk = copy_unwinder_walk(tasks->unwinder, &process->space, sample->copy);
    }
    tasks->frames.count = 0;
    add_chain(tasks, process, sample->chain, walk->count > 0);
    if (!tasks->frames.count && is_in_kernel(header))
        add_kernel_address(tasks, sample->address);
    add_walk(tasks, process, walk);
    if (!tasks->frames.count && sample->address)
        add_user_address(tasks, process, sample->address);
}

bool perf_tasks_place(struct perf_tasks *tasks, struct perf_event_header header,
                      const struct perf_sample *sample, struct sample *place, struct error *error)
{
    struct profile *profile = tasks->files.profile;
    struct process process = { sample->pid, *word_map_at(&tasks->name_of_tid, sample->pid) };
    struct thread thread = { builder_process(profile, process), sample->tid };
    thread.name = *word_map_at(&tasks->name_of_tid, sample->tid);
    *place = (struct sample){ .thread = builder_thread(profile, thread) };
    gather_frames(tasks, header, sample);
    while (tasks->frames.count) {
        if (!import_push_once(profile, &place->stack, tasks->frames.items[--tasks->frames.count],
                              error))
            return false;
    }
    return true;
}

void perf_tasks_finish(struct perf_tasks *tasks)
{
    copy_unwinder_free(tasks->unwinder);
    mapped_files_finish(&tasks->files);
    VECTOR_EACH(&tasks->processes, process) {
        address_space_free(&process->space);
        symbol_list_free(&process->perf_map);
    }
    VECTOR_FREE(&tasks->processes);
    VECTOR_FREE(&tasks->frames);
    word_map_free(&tasks->process_of_pid);
    word_map_free(&tasks->name_of_tid);
    symbol_list_free(&tasks->kernel_symbols);
}
