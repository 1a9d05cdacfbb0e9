#include "agent/ruby/check.h"

#include "agent/ruby/api.h"
#include "agent/ruby/discovery.h"
#include "agent/ruby/interrupts.h"
#include "agent/ruby/vm.h"
#include "agent/runtime/loaded_elf.h"
#include "agent/runtime/memory.h"
#include "agent/runtime/stack.h"
#include "common/base/system_call.h"
#include "common/ruby/description.h"
#include "common/unwind/cfi.h"

#define SCRIPT_PATH "<chiri>"

/* It defines nothing. The long line takes its block past the packed part of a line table. */
static const char script[] =
    "->(probe, a = probe) do\n"
    "  Kernel.catch do\n"
    "    a = [a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a,\n"
    "         a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a]\n"
    "    [a].each_index do\n"
    "      probe.call\n"
    "    end\n"
    "  end\n"
    "end\n";

static const struct expected_frame {
    enum ruby_owner_kind owner_kind;
    const char *owner;
    const char *name;
    uint32_t first_line;
    uint32_t line;
} expected_frames[] = {
    { RUBY_OWNER_NONE, "", "<compiled>", 5, 6 }, { RUBY_OWNER_CLASS, "Array", "each_index" },
    { RUBY_OWNER_NONE, "", "<compiled>", 2, 5 }, { RUBY_OWNER_SINGLETON, "Kernel", "catch" },
    { RUBY_OWNER_NONE, "", "<compiled>", 1, 2 },
};

enum { EXPECTED_RUNS = 3, MAX_NATIVE_FRAMES = 64 };

struct check {
    const char *stage; /* what is being checked; NULL once all has passed */
    struct ruby_span data;
    struct ruby_span storage;
    size_t module_id;
    uintptr_t in_interpreter;
    uintptr_t c_function;         /* of each_index, which makes no tail call */
    struct loaded_elf modules[2]; /* Ruby's and the agent's */
};

static int find_segments(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct check *check = argument;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (!ruby_vm_holds_address(start))
            continue;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W)) {
            check->data = (struct ruby_span){ start, segment->p_memsz };
        } else if (segment->p_type == PT_TLS) {
            check->storage.start = (uintptr_t)module->dlpi_tls_data;
            check->storage.size = check->storage.start ? segment->p_memsz : 0;
            check->module_id = module->dlpi_tls_modid;
        }
    }
    return 0;
}

static bool text_is(const char *bytes, size_t size, const char *expected)
{
    return size == strlen(expected) && memcmp(bytes, expected, size) == 0;
}

static bool frame_is(struct check *check, struct ruby_frame frame,
                     const struct expected_frame *expected)
{
    const struct ruby_target *target = &ruby_vm.target;
    struct stack_window *memory = &ruby_probed_memory;
    struct ruby_identity identity;
    struct ruby_description found;
    if (!ruby_frame_find_entry(memory, frame.method, &frame.method) ||
        !ruby_identity_read(target, memory, &frame, &identity) ||
        !ruby_description_read(target, memory, &identity, &found) ||
        found.owner.kind != expected->owner_kind ||
        !text_is(found.owner.text, found.owner.size, expected->owner) ||
        !text_is(found.name, found.name_size, expected->name))
        return false;
    if (!expected->line) {
        check->c_function = check->c_function ? check->c_function : identity.function;
        return found.code_kind == RUBY_CODE_C && ruby_vm_holds_address(identity.function);
    }
    const struct ruby_bytecode *code = &identity.iseq.bytecode;
    /* Bytecode is threaded: an instruction starts with the address of its implementation. */
    check->in_interpreter = ruby_read_word(memory, code->start);
    return found.code_kind == RUBY_CODE_BLOCK && frame.starts_run &&
           found.first_line == expected->first_line &&
           text_is(found.path, found.path_size, SCRIPT_PATH) &&
           ruby_bytecode_line(memory, code, ruby_bytecode_running(code, frame.pc)) ==
               expected->line;
}

static bool frames_are_as_written(struct check *check, const struct ruby_context *context,
                                  struct stack_window *memory)
{
    struct ruby_frames frames;
    ruby_frames_open(&frames, &ruby_vm.target, memory, context, NULL);
    size_t matched = 0;
    for (size_t i = 0; i < frames.count && matched < COUNT_OF(expected_frames); i++) {
        struct ruby_frame frame;
        if (ruby_frames_get(&frames, i, &frame) &&
            !frame_is(check, frame, &expected_frames[matched++]))
            return false;
    }
    return matched == COUNT_OF(expected_frames);
}

static const struct unwind_module *find_module(void *context, uintptr_t address)
{
    struct check *check = context;
    for (size_t i = 0; i < COUNT_OF(check->modules); i++) {
        const struct unwind_module *module = &check->modules[i].unwind;
        if (address >= module->start && address < module->end)
            return module;
    }
    return NULL;
}

static bool read_module(struct check *check, uint32_t index, uintptr_t address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0 ||
        !loaded_elf_read(&found, &check->modules[index]))
        return false;
    check->modules[index].unwind.number = index + 1;
    return true;
}

static struct ruby_span function_at(const struct unwind_module *module, frame_word word)
{
    struct cfi_entry entry;
    if (frame_kind_of(word) != FRAME_NATIVE || frame_native_module(word) != module->number ||
        !cfi_find_entry(module, frame_native_address(word), &entry))
        return (struct ruby_span){ 0 };
    return (struct ruby_span){ module->bias + entry.start, entry.end - entry.start };
}

/* Neither vm_exec nor vm_exec_core is exported. The former's frame holds the innermost tag. */
static bool find_exec_in_walk(const struct check *check, const struct walk *walk, uintptr_t tag)
{
    const struct unwind_module *module = &check->modules[0].unwind;
    struct ruby_target *target = &ruby_vm.target;
    size_t runs = 0;
    for (size_t i = 0; i + 1 < walk->count && walk->frames[i].sp < (uintptr_t)check; i++) {
        struct ruby_span function = function_at(module, walk->frames[i].word);
        if (tag >= walk->frames[i].sp && tag < walk->frames[i + 1].sp)
            target->exec = function;
        if (function.start == check->c_function)
            target->c_caller = function_at(module, walk->frames[i + 1].word);
        runs += function.size > 0 && function.start == target->exec.start;
    }
    target->interpreter =
        function_at(module, frame_native(module->number, check->in_interpreter - module->bias));
    return runs == EXPECTED_RUNS && target->interpreter.size > 0;
}

static bool find_exec(struct check *check, struct stack_window *memory, uintptr_t tag)
{
    if (!read_module(check, 0, ruby_vm.target.module.start) ||
        !read_module(check, 1, (uintptr_t)find_exec))
        return false;
    struct walked_frame frames[MAX_NATIVE_FRAMES];
    struct walk walk = { frames, MAX_NATIVE_FRAMES, .step_limit = MAX_NATIVE_FRAMES - 1 };
    struct unwinder unwinder = { system_map_zeroes(UNWIND_CACHE_BYTES), find_module,
                                 .context = check };
    if (!unwinder.cache)
        return false;
    struct unwind_frame here;
    unwind_frame_here(&here);
    unwind_walk(&unwinder, memory, &here, &walk);
    system_unmap(unwinder.cache, UNWIND_CACHE_BYTES);
    return find_exec_in_walk(check, &walk, tag);
}

static ruby_value probe(ruby_value yielded, ruby_value argument, int count,
                        const ruby_value *values, ruby_value block)
{
    (void)yielded, (void)count, (void)values, (void)block;
    struct check *check = (struct check *)(argument - 1);
    struct probing_window probing;
    struct ruby_context context;
    memory_open_window(&probing, 0, 0);
    if (!ruby_context_read(&ruby_vm.target, &probing.window, (uintptr_t)__builtin_thread_pointer(),
                           &context) ||
        !frames_are_as_written(check, &context, &probing.window))
        return ruby_api.nil;
    check->stage = NULL;
    if (!find_exec(check, &probing.window, context.tag)) {
        ruby_vm.target.exec.size = 0;
        ruby_vm.unknown |= RUBY_UNKNOWN_EXEC;
    }
    return ruby_api.nil;
}

static ruby_value call(ruby_value self, const char *name, int count, const ruby_value *values)
{
    return ruby_api.rb_funcallv(self, ruby_api.rb_intern(name), count, values);
}

static ruby_value find_context(ruby_value argument)
{
    struct check *check = (struct check *)argument;
    check->stage = "collector";
    ruby_api_learn_gc_names();
    check->stage = "execution context";
    return ruby_discover_context(check->storage, check->module_id);
}

static ruby_value run_checks(ruby_value argument)
{
    struct check *check = (struct check *)argument;
    if (!ruby_discover_lock())
        ruby_vm.unknown |= RUBY_UNKNOWN_LOCK;
    check->stage = "symbol table";
    if (!ruby_discover_names(check->data))
        return 0;
    check->stage = "control frames";
    ruby_value source[] = { ruby_api.rb_str_new_cstr(script),
                            ruby_api.rb_str_new_cstr(SCRIPT_PATH) };
    ruby_value code = call(ruby_api.rb_path2class("RubyVM::InstructionSequence"), "compile",
                           COUNT_OF(source), source);
    /* With its low bit set, the collector takes the pointer for a small integer. */
    ruby_value callback = ruby_api.rb_proc_new(probe, argument + 1);
    return call(call(code, "eval", 0, NULL), "call", 1, &callback);
}

const char *ruby_check_layout(const struct ruby_layout *layout)
{
    ruby_vm.target.layout = *layout;
    struct check check = { 0 };
    dl_iterate_phdr(find_segments, &check);
    if (ruby_call_uninterrupted(find_context, (ruby_value)&check))
        ruby_call_uninterrupted(run_checks, (ruby_value)&check);
    if (!check.stage && !(ruby_vm.cache = system_map_zeroes(RUBY_METHOD_CACHE_BYTES)))
        return "memory";
    if (!check.stage) {
        memory_populate(ruby_vm.cache, RUBY_METHOD_CACHE_HASHED_BYTES);
        stack_expect_large_program();
    }
    return check.stage;
}
