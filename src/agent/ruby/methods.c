/* Most frames cost two look-ups in caches and no read of Ruby's heap. An entry is believed until
 * the collector has run; then the frame's objects are read again, and compared with it. */
#include "agent/ruby/methods.h"

#include "agent/ruby/description.h"
#include "agent/ruby/jit_line.h"
#include "agent/ruby/vm.h"
#include "agent/runtime/modules.h"
#include "common/base/hash.h"
#include "common/base/system_call.h"
#include "common/unwind/cfi.h"

enum { METHOD_SLOTS = 1 << 13, METHOD_WAYS = 2, LINE_SLOTS = 1 << 14 };

struct known_method {
    ruby_value iseq;
    ruby_value method;
    uint64_t era;
    uint64_t fingerprint;
    struct name *name;
    uintptr_t function_address;
    struct ruby_code_range function;
    struct ruby_bytecode bytecode;
};

/* A sequence lock that nobody waits for: `version` is odd while the slot is being written. */
struct method_slot {
    _Atomic uint64_t version;
    struct known_method known;
};

static struct caches {
    struct method_slot methods[METHOD_SLOTS];
    /* The high bits of a key's hash, and its line plus one. */
    _Atomic uint64_t lines[LINE_SLOTS];
} * caches;

bool ruby_methods_prepare(void)
{
    caches = system_map_zeroes(sizeof *caches);
    return caches != NULL;
}

static struct method_slot *slots_for(const struct ruby_frame *frame)
{
    return &caches->methods[align_down(hash_combine(frame->iseq, frame->method) % METHOD_SLOTS,
                                       METHOD_WAYS)];
}

static bool is_slot_of(const struct known_method *known, const struct ruby_frame *frame)
{
    return known->iseq == frame->iseq && known->method == frame->method;
}

static bool recall(const struct ruby_frame *frame, struct known_method *known)
{
    struct method_slot *slot = slots_for(frame);
    for (int way = 0; way < METHOD_WAYS; way++, slot++) {
        uint64_t version = atomic_load_explicit(&slot->version, memory_order_acquire);
        if (version % 2 || !is_slot_of(&slot->known, frame))
            continue;
        *known = slot->known;
        atomic_thread_fence(memory_order_acquire);
        if (atomic_load_explicit(&slot->version, memory_order_relaxed) == version)
            return known->name != NULL;
    }
    return false;
}

static void remember(const struct ruby_frame *frame, const struct known_method *known)
{
    struct method_slot *slot = slots_for(frame);
    if (!is_slot_of(&slot[0].known, frame) &&
        (is_slot_of(&slot[1].known, frame) || slot[1].known.era < slot[0].known.era))
        slot++;
    uint64_t version = atomic_load_explicit(&slot->version, memory_order_relaxed);
    if (version % 2 || !atomic_compare_exchange_strong(&slot->version, &version, version + 1))
        return;
    slot->known = *known;
    atomic_store_explicit(&slot->version, version + 2, memory_order_release);
}

/* Apart, so that only a new method takes this much stack. */
__attribute__((noinline)) static struct name *describe(struct thread *thread, enum ruby_care care,
                                                       const struct ruby_identity *identity)
{
    struct ruby_description description;
    /* Even with the GVL, the thread may have been stopped while it changed a table of names. */
    if (!ruby_description_read(GREATER(care, RUBY_READ_PROBED), identity, &description))
        return NULL;
    if (identity->function)
        description.function = modules_frame(thread, identity->function);
    return ruby_description_intern(&description);
}

static struct ruby_code_range range_of_function(struct thread *thread, uintptr_t address)
{
    enum { TRAMPOLINE_BYTES = 64 }; /* of a function without an unwind entry, as ffi makes */
    if (!address)
        return (struct ruby_code_range){ 0 };
    const struct unwind_module *module = modules_find(thread, address);
    struct cfi_entry entry;
    size_t size = module && cfi_find_entry(module, address - module->bias, &entry)
                      ? entry.end - (address - module->bias)
                      : TRAMPOLINE_BYTES;
    return (struct ruby_code_range){ modules_frame(thread, address), (uint32_t)size };
}

/* Words that have never been seen in a frame may come from a torn one. */
static enum ruby_care care_for(enum ruby_care care, bool is_known)
{
    return is_known ? care : GREATER(care, RUBY_READ_PROBED);
}

static bool find_method(struct thread *thread, enum ruby_care care, uint64_t era,
                        struct ruby_frame frame, struct known_method *known)
{
    bool is_known = recall(&frame, known);
    if (LIKELY(is_known && known->era >= era))
        return true;
    /* What cannot be read is being moved by the collector, and so is still the same method. */
    ruby_value entry;
    if (!ruby_identity_find_entry(care_for(care, is_known), frame.method, &entry))
        return is_known;
    if (entry != frame.method) {
        frame.method = entry;
        is_known = recall(&frame, known);
        if (is_known && known->era >= era)
            return true;
    }
    struct ruby_identity identity;
    if (!ruby_identity_read(care_for(care, is_known), &frame, &identity))
        return is_known;
    if (!is_known || known->fingerprint != identity.fingerprint) {
        *known = (struct known_method){
            .iseq = frame.iseq,
            .method = frame.method,
            .fingerprint = identity.fingerprint,
            .name = describe(thread, care, &identity),
            .function_address = identity.function,
            .function = range_of_function(thread, identity.function),
            .bytecode = identity.iseq.bytecode,
        };
        if (!known->name)
            return false;
    }
    known->era = era;
    remember(&frame, known);
    return true;
}

/* `address` is in the method's bytecode, or with `jit` in its machine code. */
static uint32_t find_line(enum ruby_care care, const struct known_method *known, uintptr_t address,
                          const struct ruby_jit_place *jit)
{
    const uint64_t line_mask = RUBY_MAX_LINE;
    uint64_t hash = hash_combine(known->fingerprint, address * 2 + (jit && jit->is_return));
    _Atomic uint64_t *slot = &caches->lines[hash % LINE_SLOTS];
    uint64_t cached = atomic_load_explicit(slot, memory_order_relaxed);
    if (LIKELY((cached ^ hash) <= line_mask && (cached & line_mask)))
        return (uint32_t)(cached & line_mask) - 1;
    care = GREATER(care, RUBY_READ_PROBED); /* a miss is rare enough to afford it */
    if (jit)
        address = ruby_jit_find_bytecode(care, &known->bytecode, address, jit->is_return);
    uint32_t line = address ? ruby_bytecode_line(care, &known->bytecode, address) : 0;
    if (line < RUBY_MAX_LINE)
        atomic_store_explicit(slot, (hash & ~line_mask) | (line + 1), memory_order_relaxed);
    return line;
}

frame_word ruby_methods_frame(struct thread *thread, const struct ruby_moment *moment,
                              const struct ruby_frame *frame, const struct ruby_jit_place *top,
                              struct ruby_code_range *function)
{
    enum ruby_care care = top ? GREATER(moment->care, RUBY_READ_PROBED) : moment->care;
    struct known_method known;
    if (!find_method(thread, care, moment->era, *frame, &known))
        return 0;
    if (UNLIKELY(known.function_address && known.name->written_epoch != thread->epoch))
        modules_find(thread, known.function_address); /* a new spool must hear of its module too */
    *function = known.function;

    uint32_t line = 0;
    if (frame->iseq && top && top->address)
        line = find_line(care, &known, top->address, top);
    if (frame->iseq && !line && ruby_bytecode_holds(&known.bytecode, frame->pc))
        line = find_line(care, &known, ruby_bytecode_running(&known.bytecode, frame->pc), NULL);
    return ruby_description_word(thread, known.name, line);
}

size_t ruby_methods_top_frames(struct thread *thread, frame_word *words, size_t room)
{
    struct stack_window memory = { .low = 1, .high = UINTPTR_MAX };
    struct ruby_context context;
    if (!ruby_context_read(&memory, (uintptr_t)__builtin_thread_pointer(), &context))
        return 0;
    ruby_vm_describe(thread);
    struct ruby_moment moment = ruby_moment_at_safe_point();
    struct ruby_frames frames;
    ruby_frames_open(&frames, &context, &memory, true);
    size_t count = 0;
    for (size_t i = 0; i < frames.count && count < room; i++) {
        struct ruby_frame frame;
        if (!ruby_frames_get(&frames, i, &frame))
            continue;
        struct ruby_code_range function;
        frame_word word = ruby_methods_frame(thread, &moment, &frame, NULL, &function);
        words[count++] = word ? word : ruby_word(RUBY_ROLE_UNREADABLE, 0, 0);
    }
    return count;
}

frame_word ruby_methods_c_method(struct thread *thread, ruby_value class, ruby_id name)
{
    struct ruby_identity identity = { .entry = class, .owner = class, .name = name };
    ruby_vm_describe(thread);
    return ruby_description_word(thread, describe(thread, RUBY_READ_PROBED, &identity), 0);
}
