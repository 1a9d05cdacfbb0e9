/* The input is all the memory of a process that claims to be Ruby, from BASE on. Its first words
 * say where discovery starts, and what it would have found. */
#include "common/ruby/jit_line.h"
#include "common/ruby/lock.h"
#include "common/ruby/stack.h"
#include "tool/process/ruby/discovery.h"
#include "tool/process/ruby/getter.h"

enum { BASE = 0x100000, MOST_FRAMES = 64 };

struct start {
    uint8_t version;
    uint8_t module_id;
    uint8_t gap;
    uint8_t is_late;
    uintptr_t thread_pointer;
    uintptr_t symbols;
    uintptr_t shapes;
    uintptr_t kernel;
    uintptr_t code;
};

static struct ruby_code_range find_function(void *context, uintptr_t address)
{
    (void)context;
    return (struct ruby_code_range){ frame_native(1, address), 64 };
}

static void *intern(void *context, const struct ruby_description *description)
{
    char bytes[RUBY_MAX_METHOD_BYTES];
    ruby_description_pack(description, bytes);
    return context;
}

static uint32_t publish(void *context, void *name, uintptr_t function)
{
    (void)context, (void)name, (void)function;
    return 1;
}

static void weave_frames(const struct ruby_target *target, struct stack_window *memory,
                         const struct start *start, const struct ruby_frames *frames)
{
    static const struct ruby_method_sink sink = { find_function, intern, publish };
    static struct weave_storage storage;
    static frame_word woven[STACK_MAX_FRAMES];
    struct walked_frame walked[] = { { frame_make(FRAME_GENERATED, start->code) },
                                     { frame_native(1, BASE) },
                                     { frame_native(1, BASE + 100) },
                                     { frame_native(1, BASE) } };
    struct walk walk = { walked, .count = COUNT_OF(walked), .has_generated = true };
    struct ruby_reader reader = { target,
                                  memory_allocate(1, RUBY_METHOD_CACHE_BYTES),
                                  { memory, memory, .is_late = start->is_late & 1 },
                                  &sink,
                                  &walk,
                                  1 };
    struct ruby_call_sites sites = { 0 };
    struct ruby_native_stack native = { &walk, true, frame_native(1, BASE), &sites };
    struct weave weave = { &storage };
    ruby_stack_weave(&reader, frames, &native, &weave);
    weave_splice(&weave, &walk, woven);
    free(reader.cache);
}

static void read_thread(struct ruby_target *target, struct stack_window *memory,
                        const struct start *start)
{
    static uint64_t bytes[INTERPRETER_COPY_BYTES / sizeof(uint64_t)];
    struct ruby_copy *copy = (struct ruby_copy *)bytes;
    struct ruby_plan plan = { 0, start->module_id, target->layout.frame_bytes, 8, BASE, BASE };
    size_t size = ruby_copy_make(&plan, memory, start->thread_pointer, copy);
    if (size == 0)
        return;
    struct ruby_frames frames = { .copied = (const void *)(copy + 1), .gap = start->gap };
    frames.count = LESSER((size - sizeof *copy) / sizeof *frames.copied, MOST_FRAMES);
    weave_frames(target, memory, start, &frames);

    struct ruby_lock lock = { 8, 24 };
    struct ruby_waiter waiter = { copy->thread,
                                  ruby_lock_find_mutex(target, memory, copy->thread) };
    ruby_lock_explain(target, memory, &lock, false, &waiter, &(struct wait){ WAIT_LOCK });
    ruby_lock_find_new_thread(target, memory, &lock, start->thread_pointer);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const int versions[][2] = { { 3, 1 }, { 3, 2 }, { 3, 3 }, { 3, 4 }, { 4, 0 } };
    struct stack_window memory = { BASE, BASE + size, (uintptr_t)bytes - BASE };
    struct start start;
    if (!window_read(&memory, BASE, &start, sizeof start))
        return 0;
    const int *version = versions[start.version % COUNT_OF(versions)];
    struct ruby_target target = {
        *ruby_layout_find(version[0], version[1]), .module = { BASE, size }, .exec = { BASE, 8 },
        .interpreter = { BASE + 96, 8 },           .symbols = start.symbols, .shapes = start.shapes
    };
    struct ruby_discovery found = {
        .is_known_version = true,
        .exports = { start.code, start.code, start.code, .kernel = start.kernel,
                     .late_classes = { BASE + offsetof(struct start, thread_pointer) } },
        .data = { BASE, size },
        .storage_bytes = 16,
        .target = target,
    };
    ruby_discovery_search(&found, &memory, start.thread_pointer);
    read_thread(&target, &memory, &start);
    struct getter_result result;
    getter_follow_x86_64(&memory, start.code, &result);
    getter_follow_aarch64(&memory, start.code, &result);
    return 0;
}
