#include "agent/ruby/discovery.h"

#include "agent/ruby/vm.h"
#include "common/ruby/frames.h"
#include "common/ruby/lock.h"
#include "common/ruby/objects.h"

enum {
    /* Storage of the modules that a program starts with lies right beside the thread pointer. */
    MAX_STATIC_STORAGE_BYTES = 1 << 20,
    MAX_TAG_DISTANCE = 1 << 20,
    MAX_FIELD_OFFSET = 256,
    RACTOR_WORDS_SEARCHED = 96,
};

static uintptr_t word_at(uintptr_t address)
{
    return ruby_read_word(&ruby_probed_memory, address);
}

/* Keeps `offset` if the structure has `value` there, and otherwise looks for it. */
static bool find_field(size_t *offset, uintptr_t structure, uintptr_t value)
{
    if (word_at(structure + *offset) == value)
        return true;
    for (size_t other = 0; other < MAX_FIELD_OFFSET; other += sizeof value) {
        if (word_at(structure + other) == value) {
            *offset = other;
            return true;
        }
    }
    return false;
}

static bool read_own_context(struct ruby_context *context)
{
    return ruby_context_read(&ruby_vm.target, &ruby_probed_memory,
                             (uintptr_t)__builtin_thread_pointer(), context);
}

bool ruby_discover_context(struct ruby_span storage, size_t module_id)
{
    struct ruby_target *target = &ruby_vm.target;
    uintptr_t thread_pointer = (uintptr_t)__builtin_thread_pointer();
    bool is_beside = storage.start - thread_pointer + MAX_STATIC_STORAGE_BYTES <
                     2 * (uintptr_t)MAX_STATIC_STORAGE_BYTES;
    target->storage_module_id = is_beside ? 0 : module_id;
    for (uintptr_t slot = storage.start; slot + sizeof slot <= storage.start + storage.size;
         slot += sizeof slot) {
        struct ruby_context context;
        target->context_slot = (intptr_t)(slot - (is_beside ? thread_pointer : storage.start));
        if (read_own_context(&context) && context.tag - (uintptr_t)&context <= MAX_TAG_DISTANCE &&
            find_field(&target->layout.thread_context, context.thread, word_at(slot))) {
            ruby_vm.first_ractor = word_at(context.thread + RUBY_THREAD_RACTOR);
            return true;
        }
    }
    target->context_slot = 0;
    return false;
}

static void *copy_ractor(void *words)
{
    for (size_t i = 0; i < RACTOR_WORDS_SEARCHED; i++)
        ((uintptr_t *)words)[i] = word_at(ruby_vm.first_ractor + i * sizeof(uintptr_t));
    return words;
}

/* It is the word that is this thread now, and is not while the thread does without the lock. */
static size_t find_lock_holder(void)
{
    enum { TRIES = 8 }; /* the call does nothing when an interrupt is pending */
    struct ruby_context context;
    uintptr_t unlocked[RACTOR_WORDS_SEARCHED];
    uintptr_t locked[RACTOR_WORDS_SEARCHED];
    if (!ruby_api.rb_thread_call_without_gvl2 || !read_own_context(&context))
        return 0;
    for (int tries = 1; !ruby_api.rb_thread_call_without_gvl2(copy_ractor, unlocked, NULL, NULL);
         tries++) {
        if (tries == TRIES)
            return 0;
        ruby_api.rb_thread_check_ints();
    }
    copy_ractor(locked);
    for (size_t i = 0; i < RACTOR_WORDS_SEARCHED; i++) {
        if (locked[i] == context.thread && unlocked[i] != context.thread)
            return i * sizeof(uintptr_t);
    }
    return 0;
}

bool ruby_discover_lock(void)
{
    ruby_vm.lock_holder = find_lock_holder();
    if (ruby_vm.lock_holder)
        ruby_vm.lock_queue =
            ruby_lock_find_queue(&ruby_probed_memory, ruby_vm.first_ractor + ruby_vm.lock_holder);
    return ruby_vm.lock_queue != 0;
}

/* The table is not exported. It starts with the serial number of the newest symbol, or the next. */
static bool find_symbols(struct ruby_target *target, struct ruby_span data)
{
    enum { MAX_NEWER_SYMBOLS = 1 << 24 };
    ruby_id id = ruby_api.rb_intern("__chiri_symbol__");
    ruby_value string = ruby_api.rb_id2str(id);
    uint32_t serial = (uint32_t)(id >> RUBY_ID_SERIAL_SHIFT);
    for (uintptr_t address = align_up(data.start, sizeof address);
         address + sizeof(struct ruby_symbols) <= data.start + data.size;
         address += sizeof address) {
        if (*(const uint64_t *)address - serial >= MAX_NEWER_SYMBOLS ||
            !ruby_is_pointer(((const struct ruby_symbols *)address)->by_text))
            continue;
        target->symbols = address;
        if (ruby_id_string(target, &ruby_probed_memory, id) == string)
            return true;
    }
    return false;
}

static void find_class_fields(struct ruby_layout *layout)
{
    ruby_value kernel = ruby_api.rb_path2class("Kernel");
    find_field(&layout->class_name, kernel, ruby_api.rb_mod_name(kernel));
    find_field(&layout->class_attached, ((const struct ruby_object *)kernel)->class, kernel);
}

bool ruby_discover_names(struct ruby_span data)
{
    struct ruby_target *target = &ruby_vm.target;
    target->name_variable = ruby_api.rb_intern("__classpath__");
    target->temporary_name_variable = ruby_api.rb_intern("__tmp_classpath__");
    target->attached_variable = ruby_api.rb_intern("__attached__");
    if (target->layout.class_storage == RUBY_CLASS_IN_FIELDS)
        find_class_fields(&target->layout);
    else if (ruby_api.rb_shape_get_shape_by_id)
        target->shapes = (uintptr_t)ruby_api.rb_shape_get_shape_by_id(0);
    return find_symbols(target, data);
}
