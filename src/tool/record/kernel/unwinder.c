#include "tool/record/kernel/unwinder.h"

#include <sys/mman.h>

#include "common/unwind/cfi.h"

enum {
    WORD = sizeof(uint64_t),
    /* The kernel does not say where the records beyond the first lie, so they are given places, so
     * far apart that only a frame pointer leads from one to the next. */
    RECORD_SPACING = 1 << 25,
    MOST_SEARCHES = 32,
    READS_IN_SEARCH = 256,
};

struct sample_unwinder {
    _Alignas(MACHINE_PAGE_BYTES) char cache[UNWIND_CACHE_BYTES];
    struct live_files *files;
    struct walk walk;
    struct walked_frame frames[STACK_MAX_FRAMES];
};

/* What can be known of memory outside the copy. */
struct beyond {
    struct live_files *files;
    struct unwind_frame first_frame;
    const struct live_sample *sample;
    uintptr_t first_record;
    struct cursor returns; /* of the records from that one on */
    size_t live_reads_left;
    uintptr_t last_miss;
};

struct sample_unwinder *sample_unwinder_create(struct live_files *files)
{
    struct sample_unwinder *unwinder =
        mmap(NULL, sizeof *unwinder, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (unwinder == MAP_FAILED)
        memory_exhausted();
    unwinder->files = files;
    return unwinder;
}

void sample_unwinder_free(struct sample_unwinder *unwinder)
{
    munmap(unwinder, sizeof *unwinder);
}

/* Passes over the part of the chain that lies in the copy. */
static void find_first_record(struct beyond *beyond)
{
    const struct unwind_frame *frame = &beyond->first_frame;
    struct cursor stack = beyond->sample->copy.stack;
    size_t copied_bytes = cursor_left(&stack);
    uintptr_t record = frame->registers[UNWIND_FP];
    beyond->returns = beyond->sample->chain;
    while (record - frame->sp < copied_bytes && copied_bytes - (record - frame->sp) >= 2 * WORD &&
           cursor_bytes(&beyond->returns, WORD))
        memcpy(&record, stack.next + (record - frame->sp), WORD);
    beyond->first_record = record;
}

static bool read_record(const struct beyond *beyond, uintptr_t address, uint64_t *word)
{
    uintptr_t offset = address - beyond->first_record;
    struct cursor returns = beyond->returns;
    if (offset % RECORD_SPACING != 0 && offset % RECORD_SPACING != WORD)
        return false;
    cursor_bytes(&returns, offset / RECORD_SPACING * WORD);
    uint64_t return_address = cursor_u64(&returns);
    *word = offset % RECORD_SPACING ? return_address : address + RECORD_SPACING;
    return !returns.failed;
}

static bool is_code(void *context, uintptr_t address)
{
    const struct beyond *beyond = context;
    return address_space_find(beyond->sample->space, address) != NULL;
}

static const struct unwind_module *find_module(void *context, uintptr_t address)
{
    const struct beyond *beyond = context;
    const struct mapping *mapping = address_space_find(beyond->sample->space, address);
    return live_file_of(mapping) ? live_files_module(beyond->files, mapping) : NULL;
}

static bool read_beyond(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    struct beyond *beyond = window->context;
    const struct mapping *mapping = address_space_find(beyond->sample->space, address);
    const struct live_file *file = live_file_of(mapping);
    if (file && file->elf) {
        struct cursor code = file->elf->contents;
        return cursor_seek(&code, address - mapping->start + mapping->offset) &&
               cursor_read(&code, into, size);
    }
    if (mapping)
        return proc_read_memory(beyond->sample->tid, address, into, size);
    if (beyond->live_reads_left > 0) {
        beyond->live_reads_left--;
        return proc_read_memory(beyond->sample->tid, address, into, size);
    }
    uint64_t word;
    if (size == WORD && read_record(beyond, address, &word)) {
        memcpy(into, &word, WORD);
        return true;
    }
    beyond->last_miss = address;
    return false;
}

static void walk_with(struct sample_unwinder *unwinder, struct beyond *beyond)
{
    struct cursor copy = beyond->sample->copy.stack;
    uintptr_t sp = beyond->first_frame.sp;
    struct stack_window window = { sp, sp + cursor_left(&copy), (uintptr_t)copy.next - sp,
                                   read_beyond, beyond };
    struct unwinder stepper = { .cache = (struct unwind_cache *)unwinder->cache,
                                .find_module = find_module,
                                .context = beyond,
                                .is_code = is_code };
    unwind_walk(&stepper, &window, &beyond->first_frame, &unwinder->walk);
}

/* By the tables, which tells it from the root of a coroutine. */
static bool is_thread_root(const struct live_files *files, frame_word word)
{
    if (frame_kind_of(word) != FRAME_NATIVE)
        return false;
    const struct unwind_module *tables = &files->files.items[frame_native_module(word) - 1]->tables;
    struct cfi_entry entry;
    struct cfi_row row;
    return cfi_find_entry(tables, frame_native_address(word), &entry) &&
           cfi_find_row(tables, &entry, frame_native_address(word), &row) &&
           row.places[entry.return_column] == CFI_UNDEFINED;
}

static bool is_truncated(const struct walk *walk)
{
    return walk->count > 1 && walk->frames[walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED);
}

/* Above main are at most three frames, and above another thread's function two. */
static void learn_start(const struct sample_unwinder *unwinder, const struct live_sample *sample,
                        struct thread_start *start)
{
    const struct walk *walk = &unwinder->walk;
    size_t count = sample->tid == sample->pid ? MAX_START_FRAMES : MAX_START_FRAMES - 1;
    if (walk->count <= count)
        return;
    const struct walked_frame *frames = walk->frames + walk->count - count;
    if (frames[0].word == start->frames[0].word ||
        !is_thread_root(unwinder->files, frames[count - 1].word))
        return;
    start->count = count;
    start->callee = frames[-1].word;
    memcpy(start->frames, frames, count * sizeof *frames);
}

static void append_start(const struct thread_start *start, uintptr_t missed_slot, struct walk *walk)
{
    frame_word last = walk->frames[walk->count - 2].word;
    bool is_their_callee = missed_slot + WORD == start->frames[0].sp &&
                           frame_native_module(last) == frame_native_module(start->callee);
    size_t skipped = is_their_callee ? 0 : 1;
    while (skipped > 0 && skipped <= start->count && start->frames[skipped - 1].word != last)
        skipped++;
    if (skipped >= start->count || walk->count + start->count > walk->capacity)
        return;
    walk->count--;
    for (size_t i = skipped; i < start->count; i++)
        walk->frames[walk->count++] = start->frames[i];
}

const struct walk *sample_unwinder_walk(struct sample_unwinder *unwinder,
                                        const struct live_sample *sample,
                                        struct thread_start *start)
{
    struct walk *walk = &unwinder->walk;
    *walk = (struct walk){ unwinder->frames, STACK_MAX_FRAMES, STACK_MAX_FRAMES };
    struct beyond beyond = { unwinder->files, stack_copy_first_frame(sample->copy), sample };
    if (!beyond.first_frame.pc)
        return walk;
    find_first_record(&beyond);
    walk_with(unwinder, &beyond);
    if (!is_truncated(walk)) {
        learn_start(unwinder, sample, start);
        return walk;
    }
    if (start->count == 0 && beyond.last_miss && start->searches++ < MOST_SEARCHES) {
        struct beyond live = beyond;
        live.live_reads_left = READS_IN_SEARCH;
        walk_with(unwinder, &live);
        learn_start(unwinder, sample, start);
        walk_with(unwinder, &beyond);
    }
    if (is_truncated(walk))
        append_start(start, beyond.last_miss, walk);
    return walk;
}
