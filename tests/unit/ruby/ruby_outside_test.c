/* Reads a stopped Ruby that has no agent in it, with the code that the agent uses inside. */
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/ruby/jit_step.h"
#include "common/ruby/stack.h"
#include "common/unwind/cfi.h"
#include "support/unit.h"
#include "tool/decode/ruby/method.h"
#include "tool/model/builder.h"
#include "tool/process/live_files.h"
#include "tool/process/proc.h"
#include "tool/process/unwind_tables.h"

#if defined(__x86_64__)

enum { MAX_METHODS = 64, MAX_STORAGE_BYTES = 1 << 16, MAX_DATA_BYTES = 1 << 22, PAGE_BYTES = 4096 };

static struct child {
    pid_t pid;
    struct stack_window memory;
    struct mapped_files files;
    struct address_space space;
    struct unwind_tables tables;
    struct ruby_target target;
    struct ruby_description methods[MAX_METHODS];
    size_t method_count;
    struct buffer locations; /* a line for each of caller_locations, from the root */
} child;

static bool read_child(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    return proc_read_memory(child.pid, address, into, size);
}

static void add_mapping(void *unused, const struct perf_mapping *record)
{
    (void)unused;
    struct mapping mapping = record->mapping;
    mapping.file = live_files_get(&child.files, child.pid, record);
    address_space_map(&child.space, mapping);
}

static const struct unwind_module *find_module(void *unused, uintptr_t address)
{
    (void)unused;
    const struct mapping *mapping = address_space_find(&child.space, address);
    return mapping && mapping->file ? unwind_tables_of_mapping(&child.tables, mapping) : NULL;
}

static frame_word word_at(uintptr_t address)
{
    const struct unwind_module *module = find_module(NULL, address);
    assert_non_null(module);
    return frame_native(module->number, address - module->bias);
}

static struct ruby_span function_at(uintptr_t address)
{
    const struct unwind_module *module = find_module(NULL, address);
    struct cfi_entry entry = { 0 };
    assert_true(module && cfi_find_entry(module, address - module->bias, &entry));
    return (struct ruby_span){ entry.start + module->bias, entry.end - entry.start };
}

static struct ruby_code_range find_function(void *unused, uintptr_t address)
{
    (void)unused;
    return (struct ruby_code_range){ word_at(address), (uint32_t)function_at(address).size };
}

static void *intern(void *unused, const struct ruby_description *description)
{
    (void)unused;
    assert_true(child.method_count < MAX_METHODS);
    child.methods[child.method_count] = *description;
    return &child.methods[child.method_count++];
}

static uint32_t publish(void *unused, void *name, uintptr_t function)
{
    (void)unused, (void)function;
    return (uint32_t)((struct ruby_description *)name - child.methods) + 1;
}

static enum unwind_result step_generated(const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame)
{
    return ruby_jit_step(&child.target, unwinder, stack, frame);
}

static void read_report(FILE *output)
{
    struct ruby_target *target = &child.target;
    uintptr_t major, minor, in_vm;
    uintptr_t *numbers[] = { &major,
                             &minor,
                             &target->name_variable,
                             &target->temporary_name_variable,
                             &target->attached_variable,
                             &target->shapes,
                             &in_vm };
    char line[256];
    char *next = fgets(line, sizeof line, output);
    assert_non_null(next);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = strtoul(next, &next, 10);
    target->layout = *ruby_layout_find((int)major, (int)minor);
    target->module.start = in_vm;
    while (fgets(line, sizeof line, output) && line[0] != '\n')
        buffer_add_string(&child.locations, line);
}

static void start_and_await_stop(const char *ruby, const char *option)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    child = (struct child){ fork(), { .read_outside = read_child }, .tables.files = &child.files };
    if (child.pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execlp(ruby, ruby, "-W0", option, "tests/programs/ruby_stopped.rb", NULL);
        _exit(1);
    }
    close(ends[1]);
    int status;
    assert_int_equal(waitpid(child.pid, &status, WUNTRACED), child.pid);
    assert_true(WIFSTOPPED(status));
    FILE *output = fdopen(ends[0], "r");
    read_report(output);
    fclose(output);

    proc_each_mapping(child.pid, add_mapping, NULL);
    const struct mapping *code = address_space_find(&child.space, child.target.module.start);
    child.target.module = (struct ruby_span){ code->start, code->end - code->start };
}

static int end_child(void **state)
{
    (void)state;
    if (child.pid > 0) {
        kill(child.pid, SIGKILL);
        while (waitpid(-1, NULL, __WALL) > 0)
            continue;
    }
    unwind_tables_free(&child.tables);
    address_space_free(&child.space);
    mapped_files_free(&child.files);
    buffer_free(&child.locations);
    child = (struct child){ 0 };
    return 0;
}

/* Returns the thread pointer. */
static uintptr_t walk_main_thread(struct walk *walk)
{
    struct user_regs_struct registers;
    assert_int_equal(ptrace(PTRACE_SEIZE, child.pid, NULL, NULL), 0);
    assert_int_equal(waitpid(child.pid, NULL, __WALL), child.pid);
    assert_int_equal(ptrace(PTRACE_GETREGS, child.pid, NULL, &registers), 0);
    struct unwind_frame start = { registers.rip, registers.rsp, .is_interrupted = true };
    unwind_frame_set(&start, UNWIND_FP, registers.rbp);
    struct unwinder unwinder = { aligned_alloc(PAGE_BYTES, UNWIND_CACHE_BYTES), find_module,
                                 step_generated };
    memset(unwinder.cache, 0, UNWIND_CACHE_BYTES);
    unwind_walk(&unwinder, &child.memory, &start, walk);
    free(unwinder.cache);
    return registers.fs_base;
}

static struct ruby_context find_context(uintptr_t thread_pointer, const struct walk *walk)
{
    struct ruby_context context;
    struct ruby_target *target = &child.target;
    do {
        target->context_slot -= (intptr_t)sizeof(uintptr_t);
        assert_true(target->context_slot > -MAX_STORAGE_BYTES);
    } while (!ruby_context_read(target, &child.memory, thread_pointer, &context) ||
             ruby_stack_ownership(walk, &context) != RUBY_OWN);
    return context;
}

/* The table is the one place in libruby's data where the ID '+' is spelled so. */
static void find_symbols(void)
{
    struct ruby_target *target = &child.target;
    uintptr_t page[PAGE_BYTES / sizeof(uintptr_t)];
    uintptr_t data = target->module.start + target->module.size;
    for (uintptr_t start = data; start < data + MAX_DATA_BYTES; start += sizeof page) {
        for (size_t i = 0;
             (i > 0 || window_read(&child.memory, start, page, sizeof page)) && i < COUNT_OF(page);
             i++) {
            char text[2];
            target->symbols = start + i * sizeof *page;
            if (page[i] > '+' && page[i] < (1 << 20) &&
                ruby_id_text(target, &child.memory, '+', text, sizeof text) == 1 && text[0] == '+')
                return;
        }
    }
    fail_msg("no symbol table");
}

/* Bytecode starts with an address in vm_exec_core, and vm_exec calls that for the main script. */
static void find_interpreter(const struct ruby_frames *frames, const struct walk *walk)
{
    struct ruby_target *target = &child.target;
    struct ruby_frame frame;
    struct ruby_iseq iseq = { 0 };
    assert_true(ruby_frames_get(frames, 1, &frame) &&
                ruby_iseq_read(target, &child.memory, frame.iseq, &iseq));
    target->interpreter = function_at(ruby_read_word(&child.memory, iseq.bytecode.start));
    struct ruby_code_range interpreter = find_function(NULL, target->interpreter.start);
    uintptr_t bias = find_module(NULL, target->module.start)->bias;
    for (size_t i = 0; i + 1 < walk->count; i++) {
        if (ruby_range_holds(interpreter, walk->frames[i].word))
            target->exec = function_at(bias + frame_native_address(walk->frames[i + 1].word));
    }
}

static size_t weave_child(frame_word *woven)
{
    static struct walked_frame walked[WEAVE_MAX_NATIVE_FRAMES];
    static struct weave_storage storage;
    static const struct ruby_method_sink sink = { find_function, intern, publish };
    struct walk walk = { walked, COUNT_OF(walked), COUNT_OF(walked) };
    struct ruby_context context = find_context(walk_main_thread(&walk), &walk);
    struct ruby_frames frames;
    ruby_frames_open(&frames, &child.target, &child.memory, &context, NULL);
    find_symbols();
    find_interpreter(&frames, &walk);

    struct ruby_reader reader = { &child.target,
                                  calloc(1, RUBY_METHOD_CACHE_BYTES),
                                  { &child.memory, &child.memory },
                                  &sink,
                                  .spool = 1 };
    struct ruby_call_sites call_sites = { 0 };
    struct ruby_native_stack native = { &walk, true, word_at(child.target.module.start),
                                        &call_sites };
    struct weave weave = { &storage };
    ruby_stack_weave(&reader, &frames, &native, &weave);
    free(reader.cache);
    return weave_splice(&weave, &walk, woven);
}

static void add_full_name(struct buffer *text, const struct ruby_description *method)
{
    char bytes[RUBY_MAX_METHOD_BYTES];
    struct ruby_method_parts parts;
    assert_true(
        ruby_method_parse(cursor_over(bytes, ruby_description_pack(method, bytes)), &parts));
    struct profile *profile = builder_create();
    function_id id = ruby_method_function(profile, &parts, NULL);
    buffer_format(text, "%s; ", profile_string(profile, profile->functions.items[id].name));
    profile_free(profile);
}

static void check_stack(const char *ruby, const char *option)
{
    static frame_word woven[STACK_MAX_FRAMES];
    print_message("%s %s\n", ruby, option);
    start_and_await_stop(ruby, option);
    size_t count = weave_child(woven);
    assert_int_equal(frame_kind_of(woven[0]), FRAME_NATIVE);

    struct ruby_code_range exec = find_function(NULL, child.target.exec.start);
    struct buffer locations = { 0 };
    struct buffer names = { 0 };
    uint32_t line = 0;
    for (size_t i = 0; i < count; i++) {
        if (ruby_range_holds(exec, woven[i]))
            buffer_add_string(&names, "| ");
        if (frame_kind_of(woven[i]) != FRAME_RUBY || ruby_word_role(woven[i]) == RUBY_ROLE_COMPILED)
            continue;
        assert_int_equal(ruby_word_role(woven[i]), RUBY_ROLE_METHOD);
        const struct ruby_description *method = &child.methods[ruby_word_number(woven[i]) - 1];
        /* Ruby gives a method written in C the line of its caller. */
        if (method->code_kind == RUBY_CODE_C)
            assert_int_equal(woven[i + 1] >> FRAME_MODULE_SHIFT,
                             method->function >> FRAME_MODULE_SHIFT);
        else
            line = ruby_word_detail(woven[i]);
        buffer_format(&locations, "%.*s %u\n", (int)method->name_size, method->name, line);
        add_full_name(&names, method);
    }
    buffer_format(&child.locations, "kill %u\n", line);
    assert_string_equal(buffer_string(&locations), buffer_string(&child.locations));
    assert_string_equal(
        buffer_string(&names),
        "| <main>; Shop::Cart.check_out; Kernel#catch; | block in Shop::Cart.check_out; "
        "Shop::Cart#total; Enumerable#sort_by; Hash#each; | block in Shop::Cart#total; "
        "Shop::Cart#stop; Process.kill; ");
    buffer_free(&locations);
    buffer_free(&names);
    end_child(NULL);
}

/* The system's Ruby and those in CHIRI_RUBIES. */
static void check_each_ruby(const char *option)
{
    const char *others = getenv("CHIRI_RUBIES");
    char paths[4096];
    snprintf(paths, sizeof paths, "ruby:%s", others ? others : "");
    for (char *left = paths, *ruby; (ruby = strtok_r(left, ":", &left));)
        check_stack(ruby, option);
}

TEST(a_stopped_ruby_has_the_stack_that_caller_locations_gave)
{
    check_each_ruby("--disable-jit");
}

TEST(so_does_one_that_runs_compiled_code)
{
    check_each_ruby("--yjit-exec-mem-size=16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_stopped_ruby_has_the_stack_that_caller_locations_gave,
                                  end_child),
        cmocka_unit_test_teardown(so_does_one_that_runs_compiled_code, end_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

/* The AArch64 tests run under qemu, whose children are the host's Ruby. */
int main(void)
{
    return 0;
}

#endif
