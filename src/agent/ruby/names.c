#include "agent/ruby/names.h"

#include "agent/ruby/vm.h"
#include "agent/runtime/modules.h"
#include "common/unwind/cfi.h"

static uint32_t move_count;

/* A new one for each spool that the process has. */
static uint32_t spool_serial(const struct thread *thread)
{
    return thread->epoch + move_count;
}

void ruby_names_move(struct spool_move *move)
{
    move_count++;
    if (move->has_recycled_names && ruby_vm.cache)
        memset(ruby_vm.cache, 0, RUBY_METHOD_CACHE_BYTES);
}

struct name *ruby_names_intern(const struct ruby_description *description)
{
    char bytes[RUBY_MAX_METHOD_BYTES];
    return names_intern(bytes, ruby_description_pack(description, bytes));
}

uint32_t ruby_names_use(struct thread *thread, struct name *name)
{
    if (!name)
        return 0;
    struct name_record record = { name->number };
    if (atomic_load_explicit(&name->written_epoch, memory_order_relaxed) != spool_serial(thread) &&
        !writer_add(&thread->writer, RECORD_RUBY_METHOD, &record, sizeof record, name->bytes,
                    name->size))
        return 0;
    atomic_store_explicit(&name->written_epoch, spool_serial(thread), memory_order_relaxed);
    return name->number;
}

static struct ruby_code_range find_function(void *thread, uintptr_t address)
{
    enum { TRAMPOLINE_BYTES = 64 }; /* of a function without an unwind entry, as ffi makes */
    const struct unwind_module *module = modules_find(thread, address);
    struct cfi_entry entry;
    size_t size = module && cfi_find_entry(module, address - module->bias, &entry)
                      ? entry.end - (address - module->bias)
                      : TRAMPOLINE_BYTES;
    return (struct ruby_code_range){ modules_frame(thread, address), (uint32_t)size };
}

static void *intern(void *thread, const struct ruby_description *description)
{
    (void)thread;
    char bytes[RUBY_MAX_METHOD_BYTES];
    return names_intern_frame(bytes, ruby_description_pack(description, bytes));
}

static uint32_t publish(void *thread, void *name, uintptr_t function)
{
    if (function)
        modules_find(thread, function);
    return ruby_names_use(thread, name);
}

struct ruby_reader ruby_names_reader(struct thread *thread, struct ruby_moment moment)
{
    static const struct ruby_method_sink sink = { find_function, intern, publish };
    ruby_vm_describe(thread);
    return (struct ruby_reader){ &ruby_vm.target, ruby_vm.cache, moment,
                                 &sink,           thread,        spool_serial(thread) };
}
