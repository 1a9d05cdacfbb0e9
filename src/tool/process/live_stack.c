#include "tool/process/live_stack.h"

#include "common/base/clock.h"
#include "tool/process/copy_parts.h"
#include "tool/process/live_memory.h"
#include "tool/process/proc.h"

/* A VM that is starting is looked for at each sample, and one that never starts ever less often. */
enum { EAGER_SEARCHES = 64, LONGEST_SEARCH_PAUSE_MS = 250, MOST_THREADS_SEARCHED = 16 };

enum { PAGES_KEPT_NS = 500 * NS_PER_US };

struct live_stacks {
    struct tasks *tasks;
    void (*found)(void *context, struct task_process *process);
    void *context;
    struct live_memory memory;
    /* Whose pages that has, if they were read for a sample; and since when. */
    const struct task_thread *sampled;
    int64_t opened_ns;
    struct weave_storage storage;
    frame_word words[STACK_MAX_FRAMES];
    uint64_t copy[INTERPRETER_COPY_BYTES / sizeof(uint64_t)];
};

struct thread_sample thread_sample_of_perf(const struct perf_sample *sample)
{
    struct thread_sample result = { .start = stack_copy_first_frame(sample->copy),
                                    .thread_pointer = sample->thread_pointer,
                                    .stack = sample->copy.stack,
                                    .parts = sample->copy.parts,
                                    .chain = perf_chain_part(sample->chain, PERF_CONTEXT_USER),
                                    .time_ns = (int64_t)sample->time_ns };
    cursor_u64(&result.chain);
    for (int id = 0; id < INTERPRETER_COUNT; id++)
        result.copies[id] = copy_parts_find(sample->copy.parts, COPY_FRAMES + id);
    return result;
}

struct live_stacks *live_stacks_create(struct tasks *tasks,
                                       void (*found)(void *context, struct task_process *process),
                                       void *context)
{
    struct live_stacks *stacks = memory_allocate(1, sizeof *stacks);
    stacks->tasks = tasks;
    stacks->found = found;
    stacks->context = context;
    return stacks;
}

void live_stacks_free(struct live_stacks *stacks)
{
    free(stacks);
}

static struct interpreter_access access_as_opened(struct live_stacks *stacks,
                                                  struct task_process *process, pid_t tid)
{
    return (struct interpreter_access){ process->pid, tid, &stacks->memory.window, &process->space,
                                        sample_unwinder_tables(tasks_unwinder(stacks->tasks)) };
}

static struct interpreter_access access_to(struct live_stacks *stacks, struct task_process *process,
                                           pid_t tid)
{
    live_memory_open(&stacks->memory, process->pid, tid);
    stacks->sampled = NULL;
    return access_as_opened(stacks, process, tid);
}

/* Pages that were read a moment ago, and after the sample was taken, serve it as well as new ones.
 */
static struct interpreter_access access_for_sample(struct live_stacks *stacks,
                                                   struct task_thread *thread,
                                                   const struct thread_sample *sample)
{
    int64_t now_ns = clock_now_ns();
    if (stacks->sampled != thread || stacks->memory.tid != thread->tid || sample->is_still ||
        sample->time_ns >= stacks->opened_ns || now_ns - stacks->opened_ns > PAGES_KEPT_NS) {
        live_memory_open(&stacks->memory, thread->process->pid, thread->tid);
        stacks->sampled = thread;
        stacks->opened_ns = now_ns;
    }
    return access_as_opened(stacks, thread->process, thread->tid);
}

static bool lacks_plan(const struct interpreter_vm *vm)
{
    return vm->state && !vm->has_plan;
}

static void search(struct live_stacks *stacks, struct task_process *process,
                   const struct interpreter_access *access, int id, uintptr_t thread_pointer)
{
    struct interpreter_vm *vm = &process->interpreters.vms[id];
    if (!thread_pointer)
        thread_pointer = live_memory_thread_pointer(access->memory, access->tid);
    vm->has_plan = interpreter_kinds[id]->discover(vm->state, access, thread_pointer, &vm->plan);
    process->interpreters.refusal = stacks->memory.refusal;
    if (vm->has_plan && stacks->found)
        stacks->found(stacks->context, process);
}

void live_stacks_discover(struct live_stacks *stacks, struct task_process *process)
{
    if (!interpreters_has_any(&process->interpreters))
        return;
    thread_list threads = proc_threads(process->pid);
    for (size_t i = 0; i < LESSER(threads.count, MOST_THREADS_SEARCHED); i++) {
        struct interpreter_access access = access_to(stacks, process, threads.items[i]);
        for (int id = 0; id < INTERPRETER_COUNT; id++) {
            if (lacks_plan(&process->interpreters.vms[id]))
                search(stacks, process, &access, id, 0);
        }
    }
    VECTOR_FREE(&threads);
}

static void search_when_due(struct live_stacks *stacks, struct task_process *process,
                            const struct interpreter_access *access,
                            const struct thread_sample *sample)
{
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        struct interpreter_vm *vm = &process->interpreters.vms[id];
        if (!lacks_plan(vm) || clock_now_ns() < vm->next_search_ns)
            continue;
        search(stacks, process, access, id, sample->thread_pointer);
        int64_t pause_ms = (int64_t)++vm->searches - EAGER_SEARCHES;
        vm->next_search_ns = clock_now_ns() + LESSER(pause_ms, LONGEST_SEARCH_PAUSE_MS) * NS_PER_MS;
    }
}

static enum unwind_result step_generated(const void *context, const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame)
{
    const struct interpreters *interpreters = context;
    enum unwind_result result = UNWIND_FAILED;
    for (int id = 0; id < INTERPRETER_COUNT && result == UNWIND_FAILED; id++) {
        if (interpreters->vms[id].state && interpreter_kinds[id]->step_generated)
            result = interpreter_kinds[id]->step_generated(interpreters->vms[id].state, unwinder,
                                                           stack, frame);
    }
    return result;
}

static void describe_files(const struct mapped_files *files, const struct walk *walk,
                           const struct stack_sink *sink)
{
    uint32_t last_module = 0;
    for (size_t i = walk->count; i-- > 0;) {
        frame_word word = walk->frames[i].word;
        if (frame_kind_of(word) == FRAME_NATIVE && frame_native_module(word) != last_module) {
            last_module = frame_native_module(word);
            sink->describe_file(sink->context, mapped_files_at(files, last_module));
        }
    }
}

static void weave_interpreters(struct live_stacks *stacks, struct task_thread *thread,
                               const struct interpreter_access *access,
                               const struct thread_sample *sample, const struct walk *walk,
                               struct weave *weave)
{
    struct interpreter_sample own = { walk, &sample->start, sample->thread_pointer,
                                      .is_still = sample->is_still };
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        const struct interpreter *kind = interpreter_kinds[id];
        const struct interpreter_vm *vm = &thread->process->interpreters.vms[id];
        if (!vm->has_plan)
            continue;
        own.copy = sample->copies[id];
        if (sample->is_still && cursor_left(&own.copy) == 0) {
            if (!own.thread_pointer)
                own.thread_pointer = live_memory_thread_pointer(access->memory, thread->tid);
            own.copy = cursor_over(stacks->copy, kind->copy(&vm->plan, access->memory,
                                                            own.thread_pointer, stacks->copy));
        }
        kind->weave(vm->state, access, &own, weave, &thread->interpreted[id]);
    }
}

struct live_stack live_stack_read(struct live_stacks *stacks, struct task_thread *thread,
                                  const struct thread_sample *sample, const struct stack_sink *sink)
{
    struct task_process *process = thread->process;
    struct interpreter_access access = access_for_sample(stacks, thread, sample);
    bool has_interpreter = interpreters_has_any(&process->interpreters);
    if (has_interpreter)
        search_when_due(stacks, process, &access, sample);
    struct copied_sample copied = {
        .space = &process->space,
        .start = sample->start,
        .stack = sample->stack,
        .parts = sample->parts,
        .chain = sample->chain,
        .is_main_thread = thread->tid == process->pid,
        .live_tid = thread->tid,
        .still_memory = sample->is_still ? access.memory : NULL,
        .time_ns = sample->time_ns,
        .goroutine = &thread->goroutine,
        .most_frames = has_interpreter ? WEAVE_MAX_NATIVE_FRAMES : STACK_MAX_FRAMES - 1,
        .step_generated = has_interpreter ? step_generated : NULL,
        .step_context = &process->interpreters,
    };
    const struct walk *walk =
        sample_unwinder_walk(tasks_unwinder(stacks->tasks), &copied, &thread->start);
    struct live_stack stack = { stacks->words, 1, walk };
    stacks->words[0] = frame_pseudo(PSEUDO_TRUNCATED);
    if (walk->count == 0)
        return stack;
    describe_files(stacks->tasks->files, walk, sink);
    struct weave weave = { &stacks->storage };
    access.writer = sink->writer;
    access.describe_file = sink->describe_file;
    access.context = sink->context;
    weave_interpreters(stacks, thread, &access, sample, walk, &weave);
    stack.count = weave_splice(&weave, walk, stacks->words);
    return stack;
}

void live_stacks_explain(struct live_stacks *stacks, struct task_thread *thread, struct wait *wait)
{
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        struct interpreter_thread *state = &thread->interpreted[id];
        if (state->is_idle)
            wait->kind = WAIT_IDLE;
        if (!state->id || !interpreter_kinds[id]->inspect)
            continue;
        struct interpreter_access access = access_to(stacks, thread->process, thread->tid);
        interpreter_kinds[id]->inspect(thread->process->interpreters.vms[id].state, &access, state,
                                       wait);
    }
}

char *live_stacks_find_trouble(const struct task_process *process)
{
    for (int id = 0; id < INTERPRETER_COUNT; id++) {
        const void *vm = process->interpreters.vms[id].state;
        const char *trouble = vm ? interpreter_kinds[id]->find_trouble(vm) : NULL;
        if (trouble)
            return memory_format("process %d: %s", process->pid, trouble);
    }
    return NULL;
}
