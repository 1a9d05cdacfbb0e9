#include "tool/process/python/interpreter.h"

#include "common/base/hash.h"
#include "common/python/copy.h"
#include "common/python/stack.h"
#include "common/python/waits.h"
#include "tool/process/python/versions.h"
#include "tool/util/word_map.h"

_Static_assert(sizeof(struct python_target) <= sizeof(struct interpreter_plan), "it is the plan");
_Static_assert((size_t)PYTHON_COPY_MAX_BYTES <= INTERPRETER_COPY_BYTES, "a copy must fit");

struct vm {
    uintptr_t code_start;
    struct python_target target;
    struct python_text trouble;
    uint32_t last_number;
    /* The rest is for one spool. */
    uint32_t spool;
    struct python_cache *cache;
    struct word_map numbers; /* by the hash of a struct python_code */
};

struct loaded_file {
    const struct elf_file *elf;
    uintptr_t bias;
};

struct publisher {
    struct vm *vm;
    struct spool_writer *writer;
};

static bool is_in_file(const struct elf_file *elf)
{
    return interpreter_find_symbol(elf, PYTHON_TELLING_SYMBOL, NULL) != 0;
}

static void *open_vm(const struct mapping *code)
{
    struct vm *vm = memory_allocate(1, sizeof *vm);
    vm->code_start = code->start;
    return vm;
}

static void *fork_vm(const void *state)
{
    const struct vm *parent = state;
    struct vm *vm = memory_allocate(1, sizeof *vm);
    *vm = (struct vm){ parent->code_start, parent->target, parent->trouble };
    return vm;
}

static void close_vm(void *state)
{
    struct vm *vm = state;
    word_map_free(&vm->numbers);
    free(vm->cache);
    free(vm);
}

static uintptr_t find_symbol(void *module, const char *name)
{
    const struct loaded_file *file = module;
    uint64_t address = interpreter_find_symbol(file->elf, name, NULL);
    return address ? file->bias + address : 0;
}

/* It fails, and is tried again, until the loader has relocated the file. */
static bool discover(void *state, const struct interpreter_access *access, uintptr_t thread_pointer,
                     struct interpreter_plan *plan)
{
    (void)thread_pointer;
    struct vm *vm = state;
    const struct mapping *code = address_space_find(access->space, vm->code_start);
    const struct unwind_module *module =
        code && code->file ? unwind_tables_of_mapping(access->tables, code) : NULL;
    char byte;
    if (!module || !code->file->elf ||
        !window_read(access->memory, code->start, &byte, sizeof byte))
        return false;
    struct loaded_file file = { code->file->elf, module->bias };
    if (!python_target_find(&vm->target, access->memory, find_symbol, &file))
        return false;
    vm->trouble = python_support_text(vm->target.support, vm->target.version);
    memcpy(plan, &vm->target, sizeof vm->target);
    return vm->target.support == PYTHON_READABLE;
}

static const char *find_trouble(const void *state)
{
    const struct vm *vm = state;
    return vm->target.support == PYTHON_READABLE ? NULL : vm->trouble.text;
}

static size_t copy(const struct interpreter_plan *plan, struct stack_window *memory,
                   uintptr_t thread_pointer, void *into)
{
    struct python_target target;
    memcpy(&target, plan, sizeof target);
    return python_copy_make(&target, memory, thread_pointer, into);
}

static uint32_t publish(void *context, const struct python_code *code)
{
    const struct publisher *publisher = context;
    struct vm *vm = publisher->vm;
    uint64_t *number = word_map_at(&vm->numbers, hash_bytes(code, python_code_size(code)));
    struct name_record record = { vm->last_number + 1 };
    if (!*number && writer_add(publisher->writer, RECORD_PYTHON_CODE, &record, sizeof record, code,
                               python_code_size(code)))
        *number = ++vm->last_number;
    return (uint32_t)*number;
}

static void begin_spool(struct vm *vm, struct spool_writer *writer, frame_word in_vm)
{
    struct python_vm_record record = { in_vm, vm->target.version, vm->target.support };
    writer_add(writer, RECORD_PYTHON_VM, &record, sizeof record, NULL, 0);
    vm->spool = writer->spool->number;
    free(vm->cache);
    vm->cache = memory_allocate(1, sizeof *vm->cache);
    word_map_free(&vm->numbers);
}

static void weave_sample(void *state, const struct interpreter_access *access,
                         const struct interpreter_sample *sample, struct weave *weave,
                         struct interpreter_thread *thread)
{
    struct vm *vm = state;
    frame_word in_vm = interpreter_word_at(access, vm->code_start);
    if (!vm->cache || vm->spool != access->writer->spool->number)
        begin_spool(vm, access->writer, in_vm);
    struct python_opened_copy opened;
    /* A thread may wait for the GIL before it has a state. */
    *thread = (struct interpreter_thread){ .id = vm->target.runtime };
    if (!python_copy_open(&opened, &vm->target, sample->copy.next, cursor_left(&sample->copy),
                          access->memory))
        return;
    thread->id = opened.header.state;
    thread->holds_lock = opened.header.holds_gil;
    struct publisher publisher = { vm, access->writer };
    struct python_reader reader = { &vm->target, &opened.memory, vm->cache, publish, &publisher };
    struct python_native_stack native = { sample->walk, frame_native_module(in_vm) };
    python_stack_weave(&reader, &opened.frames, native, weave);
    if (opened.header.holds_gil && opened.header.is_collecting)
        python_stack_add_gc(native, weave);
}

static void inspect(void *state, const struct interpreter_access *access,
                    struct interpreter_thread *thread, struct wait *wait)
{
    (void)thread;
    python_waits_explain(&((struct vm *)state)->target, access->memory, wait);
}

const struct interpreter python_interpreter = {
    .is_in_file = is_in_file,
    .open = open_vm,
    .fork = fork_vm,
    .close = close_vm,
    .discover = discover,
    .find_trouble = find_trouble,
    .copy = copy,
    .weave = weave_sample,
    .inspect = inspect,
};
