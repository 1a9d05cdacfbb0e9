#include "agent/python/names.h"

#include "agent/runtime/names.h"

static uint32_t move_count;

/* A new one for each spool that the process has. */
static uint32_t spool_serial(const struct thread *thread)
{
    return thread->epoch + move_count;
}

void python_names_move(struct spool_move *move)
{
    (void)move;
    move_count++;
}

static uint32_t publish(void *context, const struct python_code *code)
{
    struct thread *thread = context;
    struct name *name = names_intern_frame(code, python_code_size(code));
    if (!name)
        return 0;
    struct name_record record = { name->number };
    if (atomic_load_explicit(&name->written_epoch, memory_order_relaxed) != spool_serial(thread) &&
        !writer_add(&thread->writer, RECORD_PYTHON_CODE, &record, sizeof record, name->bytes,
                    name->size))
        return 0;
    atomic_store_explicit(&name->written_epoch, spool_serial(thread), memory_order_relaxed);
    return name->number;
}

struct python_reader python_names_reader(const struct python_vm *vm, struct thread *thread,
                                         struct stack_window *memory)
{
    return (struct python_reader){ &vm->target, memory, vm->cache,
                                   publish,     thread, spool_serial(thread) };
}
