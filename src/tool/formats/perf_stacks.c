#include "tool/formats/perf_stacks.h"

#include "tool/formats/import.h"
#include "tool/formats/limits.h"
#include "tool/util/units.h"

static const char kernel_path[] = "[kernel.kallsyms]";

static struct build_id build_id_of(const struct perf_stacks *stacks, struct build_id own,
                                   const char *path)
{
    return own.size ? own : perf_file_build_id(stacks->file, path);
}

static struct mapped_file *find_file(void *context, struct task_thread *thread,
                                     const struct perf_mapping *record)
{
    (void)thread;
    struct perf_stacks *stacks = context;
    if (!record->is_code || perf_mapping_is_anonymous(record->path))
        return NULL;
    return mapped_files_get(&stacks->files, record->path,
                            build_id_of(stacks, record->build_id, record->path), record->inode);
}

/* A process's data is its perf map. */
static void free_perf_map(void *data)
{
    symbol_list_free(data);
    free(data);
}

void perf_stacks_open(struct perf_stacks *stacks, const struct perf_file *file,
                      const struct format_input *input)
{
    static const struct task_hooks hooks = { find_file, .free_process = free_perf_map };
    *stacks = (struct perf_stacks){
        .file = file,
        .files = import_files(file->profile, input),
        .tasks = { &hooks, stacks, .files = &stacks->files },
        /* Until a record says which kernel ran, the running one must not lend its names. */
        .kernel.landmark = "_text",
    };
    for (size_t i = 0; stacks->files.program && i < file->records.count; i++) {
        struct perf_event_header header;
        struct cursor body = perf_file_body(file, file->records.items[i], &header);
        if (perf_is_mapping(header) && !perf_is_in_kernel(header)) {
            struct perf_mapping record = perf_mapping_parse(header, body);
            find_file(stacks, NULL, &record);
        }
    }
    mapped_files_apply_binary(&stacks->files);
}

/* The kernel's own record names a symbol after its path, and gives its address as the offset. */
static void follow_kernel(struct perf_stacks *stacks, struct perf_mapping record)
{
    if (strncmp(record.path, kernel_path, strlen(kernel_path)) != 0)
        return;
    struct build_id id = build_id_of(stacks, record.build_id, kernel_path);
    const char *landmark = record.path + strlen(kernel_path);
    stacks->kernel = (struct kernel_identity){ id, landmark, record.mapping.offset };
}

bool perf_stacks_follow(struct perf_stacks *stacks, struct perf_event_header header,
                        struct cursor body, struct error *error)
{
    if (perf_is_mapping(header) && perf_is_in_kernel(header))
        follow_kernel(stacks, perf_mapping_parse(header, body));
    tasks_follow(&stacks->tasks, header, body);
    return stacks->tasks.copied_mappings <= LIMIT_MAPPINGS ||
           error_set(error, "the processes have more than the limit of %s mappings",
                     units_count(LIMIT_MAPPINGS).text);
}

static void add_pseudo_frame(struct perf_stacks *stacks, const char *name, enum category category)
{
    VECTOR_PUSH(&stacks->frames, builder_pseudo_frame(stacks->files.profile, name, category));
}

static void add_frames(struct perf_stacks *stacks, struct frame_list frames)
{
    for (size_t i = frames.count; i-- > 0;)
        VECTOR_PUSH(&stacks->frames, frames.items[i]);
}

static void add_kernel_address(struct perf_stacks *stacks, uint64_t address)
{
    if (!stacks->has_read_kernel)
        symbol_list_read_kernel(&stacks->kernel_symbols, &stacks->kernel);
    stacks->has_read_kernel = true;
    frame_id frame = symbol_list_frame(&stacks->kernel_symbols, stacks->files.profile, address);
    if (frame)
        VECTOR_PUSH(&stacks->frames, frame);
    else
        add_pseudo_frame(stacks, FRAME_NAME_KERNEL, CATEGORY_KERNEL);
}

static void add_user_address(struct perf_stacks *stacks, struct task_process *process,
                             uint64_t address)
{
    const struct mapping *mapping = address_space_find(&process->space, address);
    struct frame_list frames = mapping_frames(&stacks->files, mapping, address);
    frame_id frame = 0;
    if (mapping && !mapping->file) {
        if (!process->data) {
            process->data = memory_allocate(1, sizeof(struct symbol_list));
            symbol_list_read_perf_map(process->data, (uint32_t)process->pid);
        }
        frame = symbol_list_frame(process->data, stacks->files.profile, address);
    } else if (mapping && !frames.count) {
        frame = import_unnamed_frame(&stacks->files, mapping->file,
                                     address - mapping->start + mapping->offset, true);
    }
    if (frames.count)
        add_frames(stacks, frames);
    else if (frame)
        VECTOR_PUSH(&stacks->frames, frame);
    else
        add_pseudo_frame(stacks, FRAME_NAME_UNKNOWN, CATEGORY_NATIVE);
}

/* After each mark comes an interrupted address, and then return addresses. */
static void add_chain(struct perf_stacks *stacks, struct task_process *process, struct cursor chain,
                      bool skips_user)
{
    uint64_t context = PERF_CONTEXT_USER;
    for (bool is_first = true; cursor_left(&chain);) {
        uint64_t word = cursor_u64(&chain);
        if (word >= PERF_CONTEXT_MAX)
            context = word;
        else if (context == PERF_CONTEXT_KERNEL)
            add_kernel_address(stacks, word - !is_first);
        else if (context != PERF_CONTEXT_USER)
            add_pseudo_frame(stacks, FRAME_NAME_UNKNOWN, CATEGORY_NATIVE);
        else if (!skips_user)
            add_user_address(stacks, process, word - !is_first);
        is_first = word >= PERF_CONTEXT_MAX;
    }
}

static void add_walk(struct perf_stacks *stacks, struct task_process *process,
                     const struct walk *walk)
{
    for (size_t i = 0; i < walk->count; i++) {
        frame_word word = walk->frames[i].word;
        if (frame_kind_of(word) == FRAME_NATIVE) {
            struct mapped_file *file = mapped_files_at(&stacks->files, frame_native_module(word));
            uint64_t address = frame_native_address(word);
            if (file->binary)
                add_frames(stacks, symbolizer_resolve(file->binary, address));
            else
                VECTOR_PUSH(&stacks->frames,
                            import_unnamed_frame(&stacks->files, file, address, true));
        } else if (frame_kind_of(word) == FRAME_GENERATED) {
            add_user_address(stacks, process, frame_payload(word));
        } else {
            bool is_omitted = word == frame_pseudo(PSEUDO_OMITTED);
            add_pseudo_frame(stacks, is_omitted ? FRAME_NAME_OMITTED : FRAME_NAME_TRUNCATED,
                             CATEGORY_NATIVE);
        }
    }
}

static void gather_frames(struct perf_stacks *stacks, struct task_thread *thread,
                          struct perf_event_header header, const struct perf_sample *sample)
{
    struct task_process *process = thread->process;
    const struct walk *walk = &(struct walk){ 0 };
    if (cursor_left(&sample->copy.stack) && !stacks->file->is_foreign)
        walk = tasks_unwind(&stacks->tasks, thread, sample);
    stacks->frames.count = 0;
    add_chain(stacks, process, sample->chain, walk->count > 0);
    if (!stacks->frames.count && perf_is_in_kernel(header))
        add_kernel_address(stacks, sample->address);
    add_walk(stacks, process, walk);
    if (!stacks->frames.count && sample->address)
        add_user_address(stacks, process, sample->address);
}

bool perf_stacks_place(struct perf_stacks *stacks, struct perf_event_header header,
                       const struct perf_sample *sample, struct sample *place, struct error *error)
{
    struct profile *profile = stacks->files.profile;
    struct task_thread *task = tasks_thread(&stacks->tasks, (pid_t)sample->pid, (pid_t)sample->tid);
    const struct task_thread *leader = tasks_find_thread(&stacks->tasks, (pid_t)sample->pid);
    struct process process = { sample->pid, builder_string(profile, leader ? leader->name : "") };
    struct thread thread = { builder_process(profile, process), sample->tid,
                             builder_string(profile, task->name) };
    *place = (struct sample){ .thread = builder_thread(profile, thread) };
    gather_frames(stacks, task, header, sample);
    while (stacks->frames.count) {
        if (!import_push_once(profile, &place->stack, stacks->frames.items[--stacks->frames.count],
                              error))
            return false;
    }
    return true;
}

void perf_stacks_finish(struct perf_stacks *stacks)
{
    tasks_free(&stacks->tasks);
    mapped_files_finish(&stacks->files);
    VECTOR_FREE(&stacks->frames);
    symbol_list_free(&stacks->kernel_symbols);
}
