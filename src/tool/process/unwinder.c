#include "tool/process/unwinder.h"

#include <sys/mman.h>

#include "common/spool/tree.h"
#include "common/unwind/lookup.h"
#include "common/unwind/restore.h"
#include "tool/process/copy_parts.h"
#include "tool/process/proc.h"

enum {
    WORD = sizeof(uint64_t),
    /* The kernel does not say where the records beyond the first lie, so they are given places, so
     * far apart that only a frame pointer leads from one to the next. */
    RECORD_SPACING = 1 << 25,
    MOST_STEPS = 1 << 18,
    MOST_SEARCHES = 32,
    READS_IN_SEARCH = 256,
    MOST_SEARCHED_CODE_BYTES = 1 << 16,
};

struct sample_unwinder {
    _Alignas(MACHINE_PAGE_BYTES) char cache[UNWIND_CACHE_BYTES];
    struct unwind_tables tables;
    struct walk walk;
    struct walked_frame frames[STACK_MAX_FRAMES];
    struct walked_frame root_frames[COPY_ROOT_BYTES / WORD];
};

/* What can be known of memory outside the copy. */
struct beyond {
    struct unwind_tables *tables;
    struct unwind_frame first_frame;
    const struct copied_sample *sample;
    uintptr_t first_record;
    struct cursor returns; /* of the records from that one on */
    size_t live_reads_left;
    uintptr_t last_miss;
    bool has_goroutine; /* the sample's copy of it is proven */
};

struct sample_unwinder *sample_unwinder_create(struct mapped_files *files)
{
    struct sample_unwinder *unwinder =
        mmap(NULL, sizeof *unwinder, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (unwinder == MAP_FAILED)
        memory_exhausted();
    unwinder->tables.files = files;
    return unwinder;
}

void sample_unwinder_free(struct sample_unwinder *unwinder)
{
    unwind_tables_free(&unwinder->tables);
    munmap(unwinder, sizeof *unwinder);
}

struct unwind_tables *sample_unwinder_tables(struct sample_unwinder *unwinder)
{
    return &unwinder->tables;
}

/* Passes over the part of the chain that lies in the copy. */
static void find_first_record(struct beyond *beyond)
{
    const struct unwind_frame *frame = &beyond->first_frame;
    struct cursor stack = beyond->sample->stack;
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
    bool has_file = mapping && mapping->file && mapping->file->number < FRAME_MAX_MODULES;
    return has_file ? unwind_tables_of_mapping(beyond->tables, mapping) : NULL;
}

static bool read_beyond(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    struct beyond *beyond = window->context;
    const struct mapping *mapping = address_space_find(beyond->sample->space, address);
    pid_t tid = beyond->sample->live_tid;
    if (mapping && mapping->file && mapped_file_open(beyond->tables->files, mapping->file)) {
        struct cursor code = mapping->file->elf->contents;
        return cursor_seek(&code, address - mapping->start + mapping->offset) &&
               cursor_read(&code, into, size);
    }
    struct cursor copied = copy_parts_memory(beyond->sample->parts, address);
    if (cursor_left(&copied) >= size)
        return cursor_read(&copied, into, size);
    if (beyond->sample->still_memory)
        return window_read(beyond->sample->still_memory, address, into, size);
    if (mapping)
        return tid && proc_read_memory(tid, address, into, size);
    if (beyond->has_goroutine &&
        goroutine_copy_read(beyond->sample->goroutine, address, into, size))
        return true;
    if (beyond->live_reads_left > 0) {
        beyond->live_reads_left--;
        return proc_read_memory(tid, address, into, size);
    }
    uint64_t word;
    if (size == WORD && read_record(beyond, address, &word)) {
        memcpy(into, &word, WORD);
        return true;
    }
    beyond->last_miss = address;
    return false;
}

static struct stack_window window_of(struct beyond *beyond)
{
    struct cursor copy = beyond->sample->stack;
    uintptr_t sp = beyond->first_frame.sp;
    return (struct stack_window){ sp, sp + cursor_left(&copy), (uintptr_t)copy.next - sp,
                                  read_beyond, beyond };
}

static enum unwind_result step_generated(const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame)
{
    const struct copied_sample *sample = ((const struct beyond *)unwinder->context)->sample;
    return sample->step_generated
               ? sample->step_generated(sample->step_context, unwinder, stack, frame)
               : UNWIND_FAILED;
}

static void walk_from(struct sample_unwinder *unwinder, struct beyond *beyond,
                      const struct unwind_frame *frame, struct walk *walk)
{
    struct stack_window window = window_of(beyond);
    struct unwinder stepper = { .cache = (struct unwind_cache *)unwinder->cache,
                                .find_module = find_module,
                                .step_generated = step_generated,
                                .context = beyond,
                                .is_code = is_code };
    unwind_walk(&stepper, &window, frame, walk);
}

static void walk_with(struct sample_unwinder *unwinder, struct beyond *beyond)
{
    walk_from(unwinder, beyond, &beyond->first_frame, &unwinder->walk);
}

static const struct unwind_module *tables_of(struct unwind_tables *tables, frame_word word)
{
    return unwind_tables_of_file(tables, frame_native_module(word));
}

static bool find_function(struct unwind_tables *tables, frame_word word, struct cfi_entry *entry)
{
    return frame_kind_of(word) == FRAME_NATIVE &&
           cfi_find_entry(tables_of(tables, word), frame_native_address(word), entry);
}

/* By the tables, which tells it from the root of a coroutine. */
static bool is_thread_root(struct unwind_tables *tables, frame_word word)
{
    struct cfi_entry entry;
    struct cfi_row row;
    return find_function(tables, word, &entry) &&
           cfi_find_row(tables_of(tables, word), &entry, frame_native_address(word), &row) &&
           row.places[entry.return_column] == CFI_UNDEFINED;
}

/* The frame of the one call that the function of `caller` makes to that of `callee`, or 0. */
static frame_word find_only_call(struct unwind_tables *tables, frame_word caller, frame_word callee)
{
    struct cfi_entry from;
    struct cfi_entry to;
    if (frame_native_module(caller) != frame_native_module(callee) ||
        !find_function(tables, caller, &from) || !find_function(tables, callee, &to) ||
        from.end - from.start > MOST_SEARCHED_CODE_BYTES)
        return 0;
    const struct mapped_file *file = mapped_files_at(tables->files, frame_native_module(caller));
    struct cursor code = elf_file_bytes_at(file->elf, from.start);
    frame_word found = 0;
    size_t count = 0;
    struct machine_instruction instruction;
    for (uintptr_t pc = from.start; pc < from.end && cursor_left(&code) > 0;
         pc += instruction.size) {
        machine_decode(cursor_over(code.next, cursor_left(&code)), &instruction);
        if (instruction.size == 0 || !cursor_bytes(&code, instruction.size))
            return 0;
        if (instruction.flow == FLOW_CALL && pc + (uintptr_t)instruction.target == to.start) {
            found = frame_native(frame_native_module(caller), pc + instruction.size - 1);
            count++;
        }
    }
    return count == 1 ? found : 0;
}

static bool is_truncated(const struct walk *walk)
{
    return walk->count > 1 && walk->frames[walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED);
}

/* The loader's _start, and an old C library's, have no tables to say that it is the root, and the
 * copy ends with it. */
static bool ends_at_entry_point(const struct unwind_tables *tables, const struct walk *walk)
{
    enum { START_BYTES = 64 };
    frame_word word = walk->frames[walk->count - 2].word;
    const struct elf_file *elf =
        frame_kind_of(word) == FRAME_NATIVE
            ? mapped_files_at(tables->files, frame_native_module(word))->elf
            : NULL;
    GElf_Ehdr header;
    return elf && gelf_getehdr(elf->elf, &header) && header.e_entry &&
           frame_native_address(word) - header.e_entry < START_BYTES;
}

/* Above main are at most three frames, and above another thread's function two. */
static void learn_start(struct sample_unwinder *unwinder, const struct copied_sample *sample,
                        struct thread_start *start)
{
    const struct walk *walk = &unwinder->walk;
    size_t count = sample->is_main_thread ? MAX_START_FRAMES : MAX_START_FRAMES - 1;
    if (walk->count <= count + 1)
        return;
    const struct walked_frame *frames = walk->frames + walk->count - count;
    if (frames[0].word != start->frames[0].word &&
        !is_thread_root(&unwinder->tables, frames[count - 1].word))
        return;
    start->count = count;
    start->entry = frames[-1];
    memcpy(start->frames, frames, count * sizeof *frames);
}

/* How many of the start frames the walk has passed, or all when it has not come as far as them.
 * `cfa` is that of its outermost frame. */
static size_t start_frames_passed(const struct thread_start *start, frame_word outermost,
                                  uintptr_t cfa)
{
    if (cfa == start->frames[0].sp &&
        frame_native_module(outermost) == frame_native_module(start->entry.word))
        return 0;
    size_t passed = 1;
    while (passed < start->count && start->frames[passed - 1].word != outermost)
        passed++;
    return passed;
}

static void append_start(struct sample_unwinder *unwinder, const struct thread_start *start,
                         uintptr_t cfa)
{
    struct walk *walk = &unwinder->walk;
    frame_word outermost = walk->frames[walk->count - 2].word;
    frame_word call = cfa == start->entry.sp
                          ? find_only_call(&unwinder->tables, start->entry.word, outermost)
                          : 0;
    size_t passed = call ? 0 : start_frames_passed(start, outermost, cfa);
    if (passed >= start->count || walk->count + start->count > walk->capacity)
        return;
    walk->count--;
    if (call)
        walk->frames[walk->count++] = (struct walked_frame){ call, cfa };
    for (size_t i = passed; i < start->count; i++)
        walk->frames[walk->count++] = start->frames[i];
}

/* Walks to the thread's root from the first return address in the copy of the root that leads
 * there. Where a return address has a register, the frame may end some way above it. */
static bool find_root_frames(struct sample_unwinder *unwinder, struct beyond *beyond,
                             struct walk *walk)
{
    enum { MOST_SLOTS = 128, MOST_ENDS = MACHINE_HAS_LINK_REGISTER ? 32 : 1 };
    struct stack_window memory = window_of(beyond);
    uintptr_t root = copy_parts_root(beyond->sample->parts);
    for (uintptr_t slot = root + WORD; root && slot < root + (uintptr_t)MOST_SLOTS * WORD;
         slot += WORD) {
        uintptr_t words[2] = { 0 };
        window_read(&memory, slot - WORD, words, sizeof words);
        struct unwind_frame frame = { machine_strip_signature(words[1]), slot };
        unwind_frame_set(&frame, UNWIND_FP, words[0]);
        if (!find_module(beyond, frame.pc - 1) ||
            machine_call_before(&memory, frame.pc) != CALL_SITE_FOUND)
            continue;
        for (size_t i = 0; i < MOST_ENDS; i++) {
            frame.sp += WORD;
            walk_from(unwinder, beyond, &frame, walk);
            if (walk->count > 1 &&
                walk->frames[walk->count - 1].sp + WORD * MAX_START_FRAMES >=
                    root + COPY_ROOT_BYTES &&
                is_thread_root(&unwinder->tables, walk->frames[walk->count - 1].word))
                return true;
        }
    }
    return false;
}

/* Ends a stack that is deeper than its copy with the outermost frames. The search for them may have
 * begun at what a finished call left behind, so those in the inner half of their copy are left out.
 */
static bool append_root_frames(struct sample_unwinder *unwinder, struct beyond *beyond)
{
    struct walk *walk = &unwinder->walk;
    struct walk outer = { unwinder->root_frames, COUNT_OF(unwinder->root_frames), MOST_STEPS };
    if (!find_root_frames(unwinder, beyond, &outer))
        return false;
    uintptr_t middle = outer.frames[outer.count - 1].sp - COPY_ROOT_BYTES / 2;
    walk->count = LESSER(walk->count - 1, walk->capacity / 2);
    walk->frames[walk->count] =
        (struct walked_frame){ frame_pseudo(PSEUDO_OMITTED), walk->frames[walk->count].sp };
    walk->count++;
    for (size_t i = 0; i < outer.count; i++) {
        if (outer.frames[i].sp >= middle)
            walk->frames[walk->count++] = outer.frames[i];
    }
    return true;
}

/* Where the direct call that ends at `address` leads, or 0. */
static uintptr_t callee_before(struct stack_window *memory, uintptr_t address)
{
    enum { CALL_BYTES = MACHINE_HAS_LINK_REGISTER ? 4 : 5 };
    uint8_t code[CALL_BYTES];
    struct machine_instruction call;
    if (!window_read(memory, address - sizeof code, code, sizeof code))
        return 0;
    machine_decode(cursor_over(code, sizeof code), &call);
    bool is_direct = call.flow == FLOW_CALL && call.size == sizeof code;
    return is_direct ? address - sizeof code + (uintptr_t)call.target : 0;
}

static bool calls_asmcgocall(struct stack_window *memory, uintptr_t return_address,
                             uintptr_t pc_in_asmcgocall)
{
    enum { ASMCGOCALL_BYTES = 160 };
    return pc_in_asmcgocall - callee_before(memory, return_address) < ASMCGOCALL_BYTES;
}

/* Before Go 1.21 asmcgocall has no frame record, so the chain lacks its caller. That is the
 * function which the chain's first address called. Returns 0 if that does not call asmcgocall. */
static uintptr_t find_caller_of_asmcgocall(struct stack_window *memory, uintptr_t first_return,
                                           uintptr_t pc_in_asmcgocall)
{
    uint8_t bytes[256];
    uintptr_t start = callee_before(memory, first_return);
    if (!start || !window_read(memory, start, bytes, sizeof bytes))
        return 0;
    struct machine_instruction instruction = { .flow = FLOW_NEXT };
    for (size_t offset = 0; offset < sizeof bytes && instruction.flow != FLOW_STOP;) {
        machine_decode(cursor_over(bytes + offset, sizeof bytes - offset), &instruction);
        offset += instruction.size;
        if (instruction.flow == FLOW_CALL &&
            calls_asmcgocall(memory, start + offset, pc_in_asmcgocall))
            return start + offset;
    }
    return 0;
}

/* Go's own frames are all in the kernel's chain, if the C code has left the frame pointer alone. */
static void append_go_chain(struct walk *walk, struct beyond *beyond)
{
    struct stack_window memory = window_of(beyond);
    struct cursor returns = beyond->returns;
    uintptr_t pc = cursor_u64(&returns);
    if (pc && !calls_asmcgocall(&memory, pc, walk->last_pc)) {
        pc = find_caller_of_asmcgocall(&memory, pc, walk->last_pc);
        returns = beyond->returns;
    }
    size_t count = walk->count - 1;
    struct walked_frame mark = walk->frames[count];
    for (; pc && count < walk->capacity - 1; pc = cursor_u64(&returns)) {
        const struct unwind_module *module = find_module(beyond, pc - 1);
        enum call_site site = module ? machine_call_before(&memory, pc) : CALL_SITE_NONE;
        if (site != CALL_SITE_FOUND && site != CALL_SITE_GOEXIT)
            break;
        frame_word word = word_of_frame(module, pc, site == CALL_SITE_GOEXIT);
        walk->frames[count++] = (struct walked_frame){ word, mark.sp };
        if (site == CALL_SITE_GOEXIT) {
            walk->count = count;
            return;
        }
    }
    walk->frames[count] = mark;
    walk->count = count + 1;
}

/* If the walk has stopped in Go's call to C, adds the goroutine's frames where they are known. */
static bool leave_c_call(struct sample_unwinder *unwinder, struct beyond *beyond)
{
    struct walk *walk = &unwinder->walk;
    const struct copied_sample *sample = beyond->sample;
    struct stack_window memory = window_of(beyond);
    const struct unwind_module *module = find_module(beyond, walk->last_pc - 1);
    if (!module || walk->count < 3)
        return false;
    unwind_rule rule = rule_find((struct unwind_cache *)unwinder->cache, module, &memory,
                                 walk->last_pc, false, NULL);
    uintptr_t goroutine;
    uintptr_t depth;
    if (restore_way_of(rule) != RESTORE_GOROUTINE ||
        !go_c_call_read(&memory, rule, walk->frames[walk->count - 1].sp, &goroutine, &depth))
        return false;
    append_go_chain(walk, beyond);
    beyond->has_goroutine = is_truncated(walk) && sample->live_tid &&
                            goroutine_copy_update(sample->goroutine, sample->live_tid, goroutine,
                                                  depth, sample->time_ns);
    if (beyond->has_goroutine)
        walk_with(unwinder, beyond);
    return true;
}

const struct walk *sample_unwinder_walk(struct sample_unwinder *unwinder,
                                        const struct copied_sample *sample,
                                        struct thread_start *start)
{
    struct walk *walk = &unwinder->walk;
    *walk = (struct walk){ unwinder->frames, sample->most_frames, MOST_STEPS };
    struct beyond beyond = { &unwinder->tables, sample->start, sample };
    if (!beyond.first_frame.pc)
        return walk;
    find_first_record(&beyond);
    walk_with(unwinder, &beyond);
    if (is_truncated(walk) && ends_at_entry_point(&unwinder->tables, walk))
        walk->count--;
    if (!is_truncated(walk)) {
        learn_start(unwinder, sample, start);
        return walk;
    }
    if (leave_c_call(unwinder, &beyond) || append_root_frames(unwinder, &beyond))
        return walk;
    if (sample->live_tid && start->count == 0 && beyond.last_miss &&
        start->searches++ < MOST_SEARCHES) {
        struct beyond live = beyond;
        live.live_reads_left = READS_IN_SEARCH;
        walk_with(unwinder, &live);
        learn_start(unwinder, sample, start);
        walk_with(unwinder, &beyond);
    }
    /* What it missed was a return address, which lies right below the frame's end. */
    if (is_truncated(walk))
        append_start(unwinder, start, beyond.last_miss + WORD);
    return walk;
}
