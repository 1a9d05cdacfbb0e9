#include "agent/ruby/context.h"

#include "agent/ruby/api.h"
#include "common/base/architecture.h"

enum {
    MAX_STACK_WORDS = 1 << 30,
    /* Storage of the modules that a program starts with lies right beside the thread pointer. */
    MAX_STATIC_STORAGE_BYTES = 1 << 20,
    MAX_TAG_DISTANCE = 1 << 20,
    RACTOR_WORDS_SEARCHED = 96,
};

/* Where the context's address is. For a dlopened libruby the offset counts from the module's own
 * storage, which glibc's table lists by module id. */
static intptr_t slot_offset;
static size_t dynamic_module_id;

static size_t ractor_lock_holder;
static uintptr_t first_ractor;
static _Atomic bool has_several_ractors;

static uintptr_t word_at(struct stack_window *memory, uintptr_t address)
{
    uintptr_t word;
    return window_read_word(memory, address, &word) ? word : 0;
}

static uintptr_t dynamic_storage(struct stack_window *memory, uintptr_t thread_pointer, size_t id)
{
    enum { ENTRY_BYTES = 16, TABLE_OFFSET = RUNS_ON_X86_64 ? 8 : 0 };
    uintptr_t table = word_at(memory, thread_pointer + TABLE_OFFSET);
    bool is_listed = table && id <= word_at(memory, table - ENTRY_BYTES);
    return is_listed ? word_at(memory, table + id * ENTRY_BYTES) : 0;
}

static bool read_context_at(struct stack_window *memory, uintptr_t address,
                            struct ruby_context *context)
{
    if (!ruby_is_pointer(address) || !window_read(memory, address, context, sizeof *context) ||
        !ruby_is_pointer(context->stack) || context->stack_words > MAX_STACK_WORDS)
        return false;
    uintptr_t end = context->stack + context->stack_words * sizeof(ruby_value);
    return context->top_frame > context->stack && context->top_frame < end &&
           (end - context->top_frame) % ruby_layout->frame_bytes == 0;
}

bool ruby_context_read(struct stack_window *memory, uintptr_t thread_pointer,
                       struct ruby_context *context)
{
    uintptr_t base = thread_pointer;
    if (dynamic_module_id)
        base = dynamic_storage(memory, thread_pointer, dynamic_module_id);
    return ruby_is_pointer(base) &&
           read_context_at(memory, word_at(memory, base + (uintptr_t)slot_offset), context);
}

bool ruby_context_learn_slot(uintptr_t storage, size_t size, size_t module_id)
{
    struct probing_window probing;
    memory_open_window(&probing, 0, 0);
    struct stack_window *memory = &probing.window;
    uintptr_t thread_pointer = (uintptr_t)__builtin_thread_pointer();
    for (uintptr_t slot = storage; slot + sizeof slot <= storage + size; slot += sizeof slot) {
        struct ruby_context context;
        uintptr_t address = word_at(memory, slot);
        if (!read_context_at(memory, address, &context) ||
            context.tag - (uintptr_t)&context > MAX_TAG_DISTANCE ||
            word_at(memory, context.thread + ruby_layout->thread_context) != address)
            continue;
        bool is_beside = slot - thread_pointer + MAX_STATIC_STORAGE_BYTES <
                         2 * (uintptr_t)MAX_STATIC_STORAGE_BYTES;
        dynamic_module_id = is_beside ? 0 : module_id;
        slot_offset = (intptr_t)(slot - (is_beside ? thread_pointer : storage));
        return is_beside || dynamic_storage(memory, thread_pointer, module_id) == storage;
    }
    return false;
}

static uintptr_t ractor_word(size_t index)
{
    return ruby_read_word(RUBY_READ_PROBED, first_ractor + index * sizeof(uintptr_t));
}

static void *copy_ractor(void *words)
{
    for (size_t i = 0; i < RACTOR_WORDS_SEARCHED; i++)
        ((uintptr_t *)words)[i] = ractor_word(i);
    return words;
}

/* It is the word that is this thread now, and is not while the thread does without the lock. */
bool ruby_context_learn_lock(void)
{
    enum { TRIES = 8 }; /* the call does nothing when an interrupt is pending */
    struct probing_window probing;
    struct ruby_context context;
    uintptr_t unlocked[RACTOR_WORDS_SEARCHED];
    memory_open_window(&probing, 0, 0);
    if (!ruby_context_read(&probing.window, (uintptr_t)__builtin_thread_pointer(), &context))
        return false;
    first_ractor = word_at(&probing.window, context.thread + RUBY_THREAD_RACTOR);
    for (int tries = 1; !ruby_api.rb_thread_call_without_gvl2(copy_ractor, unlocked, NULL, NULL);
         tries++) {
        if (tries == TRIES)
            return false;
        ruby_api.rb_thread_check_ints();
    }
    for (size_t i = 0; i < RACTOR_WORDS_SEARCHED; i++) {
        if (ractor_word(i) == context.thread && unlocked[i] != context.thread) {
            ractor_lock_holder = i * sizeof(uintptr_t);
            /* The queue is a ring, linked both ways. */
            uintptr_t queue = first_ractor + ractor_lock_holder + ruby_layout->lock_queue;
            uintptr_t first = word_at(&probing.window, queue);
            return first && word_at(&probing.window, first + sizeof first) == queue;
        }
    }
    return false;
}

static bool holds_lock(struct stack_window *memory, const struct ruby_context *context)
{
    uintptr_t ractor = word_at(memory, context->thread + RUBY_THREAD_RACTOR);
    if (ractor != first_ractor && !has_several_ractors)
        has_several_ractors = true;
    return ractor && word_at(memory, ractor + ractor_lock_holder) == context->thread;
}

uintptr_t ruby_context_lock_of(uintptr_t ractor)
{
    return ractor + ractor_lock_holder;
}

/* An object that is alive while marking goes on may still be swept in the same cycle, and one that
 * is alive while the collector runs may still be moved by it. */
static struct ruby_moment moment_of_collector(bool is_running)
{
    enum { MARKING, RUNNING, DONE, ERAS_PER_CYCLE };
    uint64_t cycle = ruby_api.rb_gc_count() + 1;
    ruby_value state = ruby_api.rb_gc_latest_gc_info(ruby_api.state_key);
    struct ruby_moment moment = { .care = is_running ? RUBY_READ_PROBED : RUBY_READ_DIRECT };
    if (state == ruby_api.marking)
        moment.phase = RUBY_GC_MARKING;
    else if (state == ruby_api.sweeping)
        moment.phase = RUBY_GC_SWEEPING;
    moment.era = cycle * ERAS_PER_CYCLE;
    moment.era += moment.phase == RUBY_GC_MARKING ? MARKING : is_running ? RUNNING : DONE;
    if (ruby_layout->compacts_in_slices && moment.phase == RUBY_GC_SWEEPING &&
        ruby_is_true(ruby_api.rb_gc_latest_gc_info(ruby_api.major_key)))
        moment.care = RUBY_READ_PROBED;
    return moment;
}

struct ruby_moment ruby_moment_at_safe_point(void)
{
    return moment_of_collector(ruby_api.rb_during_gc());
}

struct ruby_moment ruby_moment_now(struct stack_window *memory, const struct ruby_context *context,
                                   enum ruby_whereabouts whereabouts)
{
    bool is_running = ruby_api.rb_during_gc();
    bool has_lock = holds_lock(memory, context);
    struct ruby_moment moment = moment_of_collector(is_running);
    moment.is_collecting = is_running && has_lock;
    /* A Ractor keeps its lock while it waits, in libc, for another one to collect. */
    bool may_be_waiting = has_several_ractors && (is_running || whereabouts != RUBY_IN_VM_CODE);
    if (!has_lock || may_be_waiting || whereabouts == RUBY_ELSEWHERE)
        moment.care = RUBY_READ_COPIED;
    return moment;
}
