#include "tool/sources/kernel/spools.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/spool/kernel.h"
#include "common/spool/wall.h"
#include "tool/decode/held_files.h"
#include "tool/formats/symbol_list.h"
#include "tool/util/file.h"

static void describe_source(const struct spools *spools, struct spool_writer *writer)
{
    if (!spools->event_name) {
        writer_add(writer, RECORD_WAITS_ONLY, "", 0, NULL, 0);
        return;
    }
    char *boot = symbol_list_boot_id();
    writer_add(writer, RECORD_KERNEL_SOURCE, spools->event_name, strlen(spools->event_name) + 1,
               boot, strlen(boot) + 1);
    free(boot);
}

static void create_spool(const struct spools *spools, struct task_process *process)
{
    /* The kernel cuts a process's name to 15 bytes. */
    const char *whole = process->executable ? file_base_name(process->executable->path) : "";
    bool is_cut = strncmp(whole, process->name, sizeof process->name - 1) == 0;
    struct spool_origin origin = { .pid = (uint32_t)process->pid,
                                   .forked_from = process->forked_from,
                                   .is_outside = true,
                                   .program = is_cut ? whole : process->name };
    struct process_spool *own = process->data = memory_allocate(1, sizeof *own);
    own->spool = spool_create(spools->recording, spools->folder, &origin);
    process->number = own->spool ? own->spool->number : 0;
}

void spools_describe_thread(struct task_thread *thread)
{
    struct thread_spool *own = thread->data;
    writer_describe_thread(&own->writer, (uint32_t)thread->tid, thread->name);
}

struct spool_writer *spools_writer(const struct spools *spools, struct task_thread *thread)
{
    struct thread_spool *own = thread->data;
    if (own)
        return &own->writer;
    bool is_first_use = !thread->process->data;
    if (is_first_use)
        create_spool(spools, thread->process);
    const struct process_spool *process = thread->process->data;
    if (!process->spool)
        return NULL;
    own = thread->data = memory_allocate(1, sizeof *own);
    writer_open(&own->writer, process->spool, &spools->recording->settings);
    spools_describe_thread(thread);
    if (is_first_use)
        describe_source(spools, &own->writer);
    return &own->writer;
}

static void identify(const struct elf_file *elf, struct module_record *module)
{
    /* No file has this size, so whatever is at the path now is not taken for the one that ran. */
    module->file_size = elf ? (int64_t)cursor_left(&elf->contents) : -1;
    module->modified_ns = elf ? elf->modified_ns : 0;
    if (elf && elf->build_id.size > 0 && elf->build_id.size <= sizeof module->build_id) {
        module->build_id_size = (uint16_t)elf->build_id.size;
        memcpy(module->build_id, elf->build_id.bytes, elf->build_id.size);
    }
}

static void hold(const struct spools *spools, const struct elf_file *elf,
                 struct module_record *module)
{
    struct stat status;
    if (!elf || fstat(elf->descriptor, &status) != 0)
        return;
    module->device = status.st_dev;
    module->inode = status.st_ino;
    held_files_add(spools->folder, fcntl(elf->descriptor, F_DUPFD_CLOEXEC, 0));
}

static bool is_agent(const struct mapped_file *file)
{
    const char *name = file_base_name(file->path);
    return strncmp(name, "libchiri.so", strlen("libchiri.so")) == 0 ||
           strcmp(name, "libchiri-lean.so") == 0;
}

/* Writes what the decoder needs in order to name the addresses of the mapping's file. */
static void describe_mapping(const struct spools *spools, const struct mapping *mapping,
                             bool is_executable, struct spool_writer *writer)
{
    const struct mapped_file *file = mapping->file;
    const struct elf_file *elf = file->elf;
    struct module_record module = {
        .number = file->number,
        .flags = is_executable    ? MODULE_IS_EXECUTABLE
                 : is_agent(file) ? MODULE_IS_AGENT
                                  : 0,
        .start = mapping->start,
        .end = mapping->end,
        .bias = mapping_bias(mapping),
    };
    identify(elf, &module);
    hold(spools, elf, &module);
    struct buffer rest = { 0 };
    buffer_add(&rest, file->path, strlen(file->path) + 1);
    if (elf && !elf->path)
        buffer_add(&rest, elf->contents.start, cursor_left(&elf->contents));
    writer_add(writer, RECORD_MODULE, &module, sizeof module, rest.bytes, rest.size);
    if (file->root >= 0) {
        buffer_resize(&rest, 0);
        buffer_format(&rest, "/proc/%d/fd/%d", getpid(), file->root);
        writer_add(writer, RECORD_KERNEL_ROOT, &module.number, sizeof module.number, rest.bytes,
                   rest.size + 1);
    }
    buffer_free(&rest);
}

void spools_describe_file(const struct spools *spools, struct task_thread *thread,
                          const struct mapped_file *file)
{
    struct process_spool *process = thread->process->data;
    struct thread_spool *own = thread->data;
    uint64_t *is_described = word_map_at(&process->described_files, file->number);
    const struct address_space *space = &thread->process->space;
    for (size_t i = 0; i < space->mappings.count && !*is_described; i++) {
        *is_described = space->mappings.items[i].file == file;
        if (*is_described)
            describe_mapping(spools, &space->mappings.items[i], file == thread->process->executable,
                             &own->writer);
    }
}

/* An idle process keeps its spool, and so does one for which there is no room. */
static void begin_move(const struct spools *spools, struct process_spool *own)
{
    if (own->spool->used == own->inherited_bytes)
        return;
    own->inherited_bytes = own->spool->used;
    struct spool_header *next = spool_create_next(spools->recording, spools->folder, own->spool);
    if (next && !spool_move_begin(&own->move, own->spool, next)) {
        next->is_discarded = true;
        spool_close(next);
        own->move.to = NULL;
    }
}

static void finish_move(struct process_spool *own)
{
    if (!own->move.keeps_bytes) {
        jit_observer_release(&own->observer);
        own->observer.stored_bytes = 0;
    }
    spool_move_finish(&own->move);
    spool_close(own->spool);
    own->spool = own->move.to;
    own->inherited_bytes = own->spool->used;
    own->move.to = NULL;
}

void spools_replace_if_asked(struct spools *spools, const struct tasks *tasks)
{
    if (spools->generation == spools->recording->spool_generation)
        return;
    spools->generation = spools->recording->spool_generation;
    VECTOR(struct process_spool *) moving = { 0 };
    VECTOR_EACH(&tasks->threads.entries, entry) {
        const struct task_thread *thread = (const struct task_thread *)(uintptr_t)entry->value;
        if (!thread || !thread->data)
            continue;
        struct process_spool *process = thread->process->data;
        if (!process->move.to) {
            begin_move(spools, process);
            if (process->move.to)
                VECTOR_PUSH(&moving, process);
        }
        if (process->move.to)
            spool_move_writer(&process->move, &((struct thread_spool *)thread->data)->writer);
        if (process->move.to && spools->move_thread)
            spools->move_thread(spools->context, thread, &process->move);
    }
    VECTOR_EACH(&moving, process)
        finish_move(*process);
    VECTOR_FREE(&moving);
}

void spools_free_thread(void *data)
{
    struct thread_spool *own = data;
    word_map_free(&own->event_of_processor);
    free(own);
}

void spools_free_process(void *data)
{
    struct process_spool *own = data;
    if (own->spool) {
        own->spool->outside_writer = OUTSIDE_WRITER_CLOSED;
        spool_close(own->spool);
    }
    jit_observer_release(&own->observer);
    word_map_free(&own->described_files);
    free(own);
}
