#include "tool/process/ruby/discovery.h"

#include <pthread.h>
#include <stdio.h>

#include "common/ruby/iseq.h"
#include "common/ruby/lock.h"
#include "common/ruby/objects.h"
#include "tool/process/ruby/getter.h"

enum {
    WORD = sizeof(uintptr_t),
    MOST_STATIC_STORAGE_BYTES = 1 << 17,
    MOST_STORAGE_MODULES = 64,
    MOST_DATA_BYTES = 64 << 20,
    MOST_FIELD_BYTES = 256,
    MOST_RACTOR_BYTES = 768,
    MOST_THREADS = 1 << 14,
    MOST_EARLY_SYMBOLS = 2048,
    MOST_CALLERS = 8,
};

bool ruby_discovery_is_in_file(const struct elf_file *elf)
{
    return interpreter_find_symbol(elf, "rb_during_gc", NULL) != 0;
}

static uintptr_t find_export(const struct ruby_discovery *found, const char *name)
{
    uint64_t address = interpreter_find_symbol(found->elf, name, NULL);
    return address ? found->bias + address : 0;
}

static void read_segments(struct ruby_discovery *found)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(found->elf->elf, i, &segment); i++) {
        struct ruby_span span = { found->bias + segment.p_vaddr, segment.p_memsz };
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W))
            found->data = (struct ruby_span){ span.start, LESSER(span.size, MOST_DATA_BYTES) };
        else if (segment.p_type == PT_LOAD && ruby_span_holds(span, found->exports.during_gc))
            found->target.module = span;
        else if (segment.p_type == PT_TLS)
            found->storage_bytes = LESSER(span.size, MOST_STATIC_STORAGE_BYTES);
    }
}

static void read_version(struct ruby_discovery *found)
{
    uint64_t address = interpreter_find_symbol(found->elf, "ruby_version", NULL);
    struct cursor text = address ? elf_file_bytes_at(found->elf, address) : cursor_over(NULL, 0);
    const char *version = cursor_string(&text);
    version = version ? version : "";
    snprintf(found->version, sizeof found->version, "%.*s", (int)strspn(version, "0123456789."),
             version);
    char *rest;
    int major = (int)strtol(found->version, &rest, 10);
    const struct ruby_layout *layout =
        *rest ? ruby_layout_find(major, (int)strtol(rest + 1, NULL, 10)) : NULL;
    found->is_known_version = layout != NULL;
    if (layout)
        found->target.layout = *layout;
}

void ruby_discovery_open(struct ruby_discovery *found, const struct mapping *code)
{
    *found = (struct ruby_discovery){ code->file->elf, mapping_bias(code),
                                      .is_whole_module = ruby_is_path_of_vm(code->file->path) };
    found->exports = (struct ruby_exports){
        .gc_count = find_export(found, "rb_gc_count"),
        .during_gc = find_export(found, "rb_during_gc"),
        .shape_by_id = find_export(found, "rb_shape_get_shape_by_id"),
        .exec = find_export(found, "rb_vm_exec"),
        .zjit_entry = find_export(found, "rb_zjit_entry"),
        .kernel = find_export(found, "rb_mKernel"),
        .math = find_export(found, "rb_mMath"),
        .late_classes = { find_export(found, "rb_cRational"), find_export(found, "rb_cComplex") },
    };
    read_segments(found);
    read_version(found);
}

/* Keeps `offset` if the structure has `value` there, and otherwise looks for it. */
static bool find_field(struct stack_window *memory, size_t *offset, uintptr_t structure,
                       uintptr_t value)
{
    if (ruby_read_word(memory, structure + *offset) == value)
        return true;
    for (size_t other = 0; other < MOST_FIELD_BYTES; other += WORD) {
        if (ruby_read_word(memory, structure + other) == value) {
            *offset = other;
            return true;
        }
    }
    return false;
}

/* The slot holds a context whose thread points back at it. */
static bool is_context_slot(struct ruby_target *target, struct stack_window *memory,
                            uintptr_t thread_pointer, struct ruby_context *context)
{
    return ruby_context_read(target, memory, thread_pointer, context) &&
           ruby_is_pointer(context->thread) &&
           find_field(memory, &target->layout.thread_context, context->thread,
                      ruby_read_word(memory, ruby_context_slot(target, memory, thread_pointer)));
}

/* The storage of the modules that a program starts with lies right beside the thread pointer. */
static bool find_context(struct ruby_discovery *found, struct stack_window *memory,
                         uintptr_t thread_pointer, struct ruby_context *context)
{
    struct ruby_target *target = &found->target;
    uintptr_t word;
    target->storage_module_id = 0;
    for (intptr_t distance = WORD; distance < MOST_STATIC_STORAGE_BYTES; distance += WORD) {
        target->context_slot = RUNS_ON_X86_64 ? -distance : distance;
        if (!window_read_word(memory, thread_pointer + (uintptr_t)target->context_slot, &word))
            break;
        if (word && is_context_slot(target, memory, thread_pointer, context))
            return true;
        /* Further on come other things, such as a thread's stack, with copies of the address. */
        if ((size_t)distance > found->storage_bytes + MOST_STATIC_STORAGE_BYTES / 8)
            break;
    }
    while (++target->storage_module_id <= MOST_STORAGE_MODULES) {
        for (size_t slot = 0; slot < found->storage_bytes; slot += WORD) {
            target->context_slot = (intptr_t)slot;
            if (is_context_slot(target, memory, thread_pointer, context))
                return true;
        }
    }
    return false;
}

static bool spells(const struct ruby_target *target, struct stack_window *memory, ruby_value string,
                   const char *expected)
{
    char text[32];
    size_t size = ruby_string_text(target, memory, string, text, sizeof text);
    return size == strlen(expected) && memcmp(text, expected, size) == 0;
}

/* The table is the one place in the VM's data where the ID '+' is spelled so. */
static bool find_symbols(struct ruby_discovery *found, struct stack_window *memory)
{
    enum { MOST_SYMBOLS = 1 << 28 };
    struct ruby_target *target = &found->target;
    struct ruby_symbols table;
    for (target->symbols = align_up(found->data.start, WORD);
         ruby_span_holds(found->data, target->symbols + sizeof table - 1) &&
         window_read(memory, target->symbols, &table, sizeof table);
         target->symbols += WORD) {
        if (table.last_serial > '+' && table.last_serial < MOST_SYMBOLS &&
            ruby_is_pointer(table.by_text) && ruby_is_pointer(table.by_serial) &&
            spells(target, memory, ruby_id_string(target, memory, '+'), "+"))
            return true;
    }
    return false;
}

/* Of a name that the VM makes as it starts. */
static ruby_id find_id(const struct ruby_target *target, struct stack_window *memory,
                       const char *name)
{
    enum { IS_STATIC = 1, FIRST_SERIAL = 0x80 };
    for (ruby_id serial = FIRST_SERIAL; serial < MOST_EARLY_SYMBOLS; serial++) {
        ruby_id id = serial << RUBY_ID_SERIAL_SHIFT | IS_STATIC;
        if (spells(target, memory, ruby_id_string(target, memory, id), name))
            return id;
    }
    return 0;
}

static bool follow_getter(struct stack_window *memory, uintptr_t function,
                          struct getter_result *result)
{
    return function && (RUNS_ON_X86_64 ? getter_follow_x86_64
                                       : getter_follow_aarch64)(memory, function, result);
}

static void find_name_field(struct ruby_target *target, struct stack_window *memory,
                            ruby_value module, const char *name)
{
    size_t *field = &target->layout.class_name;
    for (size_t other = 0; other < MOST_FIELD_BYTES &&
                           !spells(target, memory, ruby_read_word(memory, module + *field), name);
         other += WORD) {
        if (spells(target, memory, ruby_read_word(memory, module + other), name))
            *field = other;
    }
}

/* Whether the module's singleton class then goes by its name. */
static bool learn_from_module(struct ruby_target *target, struct stack_window *memory,
                              uintptr_t variable, const char *name)
{
    ruby_value module = variable ? ruby_read_word(memory, variable) : 0;
    struct ruby_object object;
    struct ruby_class_name found;
    if (!ruby_read_object(memory, module, &object))
        return false;
    if (target->layout.class_storage == RUBY_CLASS_IN_FIELDS) {
        find_name_field(target, memory, module, name);
        find_field(memory, &target->layout.class_attached, object.class, module);
    }
    return ruby_class_name(target, memory, object.class, &found) &&
           found.kind == RUBY_OWNER_SINGLETON && found.size == strlen(name) &&
           memcmp(found.text, name, found.size) == 0;
}

static bool find_class_names(struct ruby_discovery *found, struct stack_window *memory)
{
    struct ruby_target *target = &found->target;
    struct getter_result shapes;
    if (target->layout.class_storage != RUBY_CLASS_IN_FIELDS) {
        target->name_variable = find_id(target, memory, "__classpath__");
        target->temporary_name_variable = find_id(target, memory, "__tmp_classpath__");
        target->attached_variable = find_id(target, memory, "__attached__");
    }
    if (target->layout.class_storage == RUBY_CLASS_IN_SHAPE &&
        follow_getter(memory, found->exports.shape_by_id, &shapes))
        target->shapes = shapes.value;
    return learn_from_module(target, memory, found->exports.kernel, "Kernel") ||
           learn_from_module(target, memory, found->exports.math, "Math");
}

static void find_collector(struct ruby_discovery *found, struct stack_window *memory)
{
    struct getter_result count;
    struct getter_result flag;
    if (!follow_getter(memory, found->exports.gc_count, &count) || !count.address ||
        !follow_getter(memory, found->exports.during_gc, &flag) || !flag.address ||
        flag.address % 4 * 8 + flag.bit >= 32)
        return;
    found->plan.gc_count = count.address;
    found->plan.gc_flags = align_down(flag.address, 4);
    found->during_gc_mask = 1U << (flag.address % 4 * 8 + flag.bit);
}

/* A Ractor lists its threads, counts them in three ints, and then has the lock. Before Ruby 3.3
 * that starts with its holder; now the holder follows a mutex. */
static void find_lock(struct ruby_discovery *found, struct stack_window *memory, uintptr_t thread)
{
    uintptr_t ractor = ruby_read_word(memory, thread + RUBY_THREAD_RACTOR);
    uintptr_t list = thread;
    for (size_t i = 0; i < MOST_THREADS && list && list - ractor >= MOST_RACTOR_BYTES; i++)
        list = ruby_read_word(memory, list);
    uintptr_t lock = list + sizeof(struct ruby_link) + 2 * WORD;
    size_t distance = list - ractor < MOST_RACTOR_BYTES ? ruby_lock_find_queue(memory, lock) : 0;
    found->lock_queue = distance ? lock + distance - ractor : 0;
    found->plan.lock_holder = !distance ? 0
                              : found->target.layout.queues_others
                                  ? lock + sizeof(pthread_mutex_t) - ractor
                                  : lock - ractor;
}

/* The queue is found by its links, which do not agree while another thread changes them. */
static bool is_lock_plausible(const struct ruby_discovery *found, struct stack_window *memory,
                              uintptr_t thread)
{
    uintptr_t ractor = ruby_read_word(memory, thread + RUBY_THREAD_RACTOR);
    uintptr_t holder = ruby_read_word(memory, ractor + found->plan.lock_holder);
    return found->lock_queue &&
           (!holder || ruby_read_word(memory, holder + RUBY_THREAD_RACTOR) == ractor);
}

bool ruby_discovery_search(struct ruby_discovery *found, struct stack_window *memory,
                           uintptr_t thread_pointer)
{
    struct ruby_context context;
    if (!found->is_known_version || !thread_pointer ||
        !(ruby_read_word(memory, found->exports.late_classes[0]) ||
          ruby_read_word(memory, found->exports.late_classes[1])))
        return false;
    found->missing = !find_context(found, memory, thread_pointer, &context) ? "execution context"
                     : !find_symbols(found, memory)                         ? "symbol table"
                     : !find_class_names(found, memory)                     ? "class names"
                                                                            : NULL;
    if (found->missing) {
        found->failures++;
        return false;
    }
    found->plan = (struct ruby_plan){ found->target.context_slot, found->target.storage_module_id,
                                      found->target.layout.frame_bytes };
    find_collector(found, memory);
    find_lock(found, memory, context.thread);
    if (is_lock_plausible(found, memory, context.thread))
        return true;
    found->plan.lock_holder = found->lock_queue = 0;
    return ++found->failures >= RUBY_DISCOVERY_TRIES;
}

/* Counts what look like direct calls of a function in the VM's code, and lists the first ones. */
static size_t find_calls(const struct ruby_discovery *found, uintptr_t function,
                         uintptr_t calls[static MOST_CALLERS])
{
    const struct ruby_span module = found->target.module;
    struct cursor code = elf_file_bytes_at(found->elf, module.start - found->bias);
    size_t size = LESSER(cursor_left(&code), module.size);
    size_t count = 0;
    for (size_t i = 0; i + 5 <= size; i += RUNS_ON_X86_64 ? 1 : 4) {
        uint32_t word;
        if (RUNS_ON_X86_64) {
            const uint8_t *next = memchr(code.next + i, 0xe8, size - 4 - i);
            if (!next)
                break;
            i = (size_t)(next - code.next);
        }
        memcpy(&word, code.next + i + RUNS_ON_X86_64, sizeof word);
        uint32_t distance = (uint32_t)(function - module.start - i);
        if (word != (RUNS_ON_X86_64 ? distance - 5 : 0x94000000 | (distance >> 2 & 0x03ffffff)))
            continue;
        if (count < MOST_CALLERS)
            calls[count] = module.start + i;
        count++;
    }
    return count;
}

/* Where the compiler has split vm_exec, its start is the part that is called most. */
static struct ruby_span find_caller(const struct ruby_discovery *found,
                                    const struct interpreter_access *access, uintptr_t function)
{
    uintptr_t calls[MOST_CALLERS];
    uintptr_t unused[MOST_CALLERS];
    struct ruby_span best = { 0 };
    size_t most = 0;
    size_t count = find_calls(found, function, calls);
    for (size_t i = 0; i < LESSER(count, MOST_CALLERS); i++) {
        struct ruby_span caller;
        if (!interpreter_function_at(access, calls[i], &caller.start, &caller.size) ||
            caller.start == best.start)
            continue;
        if (caller.start == found->exports.exec)
            return caller;
        size_t weight = 1 + find_calls(found, caller.start, unused);
        best = weight > most ? caller : best;
        most = GREATER(most, weight);
    }
    return best;
}

/* Bytecode is threaded: an instruction starts with the address of its implementation. */
void ruby_discovery_find_exec(struct ruby_discovery *found, const struct interpreter_access *access,
                              const struct ruby_frames *frames)
{
    enum { MOST_TRIES = 4 };
    struct ruby_target *target = &found->target;
    for (size_t i = frames->count, tries = 0;
         i-- > 0 && tries < MOST_TRIES && !target->exec.size;) {
        struct ruby_frame frame;
        struct ruby_iseq iseq;
        struct ruby_span *core = &target->interpreter;
        if (!ruby_frames_get(frames, i, &frame) ||
            !ruby_iseq_read(target, access->memory, frame.iseq, &iseq))
            continue;
        tries++;
        uintptr_t address = ruby_read_word(access->memory, iseq.bytecode.start);
        if (ruby_span_holds(target->module, address) &&
            interpreter_function_at(access, address, &core->start, &core->size))
            target->exec = find_caller(found, access, core->start);
    }
}
