/* Reads what a spool says about generated code, and names its frames. */
#include "tool/decode/jit/code.h"
#include "tool/decode/jit/hints.h"

static struct jit_process *process_of(const struct image *image)
{
    return image->states[READER_JIT];
}

static void begin_image(struct image *image)
{
    struct jit_process *process = memory_allocate(1, sizeof *process);
    process->image = image;
    process->parent = image->forked_from ? process_of(image->forked_from) : NULL;
    process->first_frame = image->finalize->profile->frames.count;
    image->states[READER_JIT] = process;
}

static bool read_file(struct jit_process *process, struct cursor record)
{
    struct jit_file file = { 0 };
    cursor_read(&record, &file.record, sizeof file.record);
    const char *path = cursor_string(&record);
    VECTOR_EACH(&process->files, known) {
        if (known->record.inode == file.record.inode && known->record.device == file.record.device)
            return !record.failed;
    }
    if (record.failed)
        return false;
    file.path = memory_copy_string(path);
    VECTOR_PUSH(&process->files, file);
    return true;
}

static bool read_map_size(struct jit_process *process, struct cursor record)
{
    struct jit_map_size_record size;
    if (cursor_read(&record, &size, sizeof size))
        VECTOR_PUSH(&process->map_growth, size);
    return !record.failed;
}

static void read_record(struct image *image, uint32_t thread, uint32_t type, struct cursor record)
{
    (void)thread;
    struct jit_process *process = process_of(image);
    bool is_sound = true;
    if (type == RECORD_JIT_FILE)
        is_sound = read_file(process, record);
    else if (type == RECORD_JIT_MAP_SIZE)
        is_sound = read_map_size(process, record);
    else if (type == RECORD_JIT_BYTES)
        is_sound = jit_history_add(&process->history, record);
    else if (type == RECORD_JIT_MIRROR)
        is_sound = jit_mirrors_add(&process->mirrors, image, record);
    else if (type >= RECORD_JIT_LOAD && type <= RECORD_JIT_OBJECT)
        is_sound = jit_journal_read(process, type, record);
    image->finalize->damaged_items += !is_sound;
}

static void end_records(struct image *image)
{
    jit_history_sort(&process_of(image)->history);
}

/* V8's builtins are generated when V8 is built. They lie in its binary, and in its perf map too. */
static bool extend_in_stripped_module(struct image *image, struct stack_step *step)
{
    const struct profile *profile = image->finalize->profile;
    const struct image_module *module = image_module(image, frame_native_module(step->word));
    if (!module || (module->record.flags & MODULE_IS_AGENT))
        return false;
    uint64_t address = frame_native_address(step->word);
    frame_id frame = symbolizer_resolve(module->binary, address).items[0];
    return (profile->functions.items[profile->frames.items[frame].function].flags &
            FUNCTION_UNNAMED) &&
           jit_frames_extend(jit_frames_of(process_of(image)), address + module->record.bias, true,
                             step);
}

static bool extend_stack(struct image *image, struct stack_step *step)
{
    struct jit_process *process = process_of(image);
    jit_mirrors_translate(&process->mirrors, step);
    enum frame_kind kind = frame_kind_of(step->word);
    if (kind == FRAME_GENERATED)
        return jit_frames_extend(jit_frames_of(process), frame_payload(step->word), false, step);
    return kind == FRAME_NATIVE && process->files.count > 0 &&
           extend_in_stripped_module(image, step);
}

static void end_image(struct image *image)
{
    void **store = &image->finalize->states[READER_JIT];
    *store = *store ? *store : memory_allocate(1, sizeof(struct jit_code_store));
    struct jit_process *process = process_of(image);
    jit_code_store(*store, process);
    jit_frames_free(process->frames);
    process->frames = NULL;
    jit_history_free(&process->history);
    VECTOR_FREE(&process->mirrors);
}

static void finish(struct finalize *finalize)
{
    bool *has_names = memory_allocate(finalize->profile->processes.count, sizeof *has_names);
    VECTOR_EACH(&finalize->images, image) {
        (*image)->has_names_for_forks = jit_process_has_names(process_of(*image));
        has_names[(*image)->process] |= (*image)->has_names_for_forks;
    }
    jit_hints_add(finalize->profile, has_names);
    free(has_names);

    VECTOR_EACH(&finalize->images, image)
        jit_process_free(process_of(*image));
    struct jit_code_store *store = finalize->states[READER_JIT];
    if (store)
        word_map_free(&store->pieces);
    free(store);
}

static const struct reader jit_reader = {
    .id = READER_JIT,
    .begin_image = begin_image,
    .read_record = read_record,
    .end_records = end_records,
    .extend_stack = extend_stack,
    .end_image = end_image,
    .finish = finish,
};
REGISTRY_ADD(chiri_readers, jit_reader);
