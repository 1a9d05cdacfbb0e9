#include "tool/process/ruby/interpreter.h"

#include <stdio.h>

#include "common/base/text.h"
#include "common/ruby/jit_step.h"
#include "common/ruby/lock.h"
#include "common/ruby/objects.h"
#include "common/ruby/stack.h"
#include "tool/process/ruby/discovery.h"
#include "tool/process/ruby/majors.h"
#include "tool/process/ruby/names.h"

enum {
    MOST_EXEC_SEARCHES = 16,
    SAMPLES_BETWEEN_ZJIT_CHECKS = 64,
    /* A thread's routine has only libc's start-up and perhaps a wrapper above it. */
    ROUTINE_DEPTH = 4,
};

_Static_assert(sizeof(struct ruby_plan) <= sizeof(struct interpreter_plan), "it must fit");
_Static_assert(sizeof(struct ruby_copy) + RUBY_COPY_MAX_FRAMES * sizeof(struct ruby_copied_frame) <=
                   INTERPRETER_COPY_BYTES,
               "it must fit");

struct ruby_process {
    struct ruby_discovery found;
    bool has_zjit;
    uint32_t exec_searches;
    struct ruby_lock lock;
    struct ruby_majors majors;
    struct ruby_call_sites call_sites;
    /* A fork starts these anew. */
    struct ruby_names names;
    uint32_t described_spool; /* its number, plus 1 */
    uint64_t samples;
    char trouble[256];
};

static void *open_vm(const struct mapping *code)
{
    struct ruby_process *ruby = memory_allocate(1, sizeof *ruby);
    ruby_discovery_open(&ruby->found, code);
    if (!ruby->found.is_known_version)
        snprintf(ruby->trouble, sizeof ruby->trouble,
                 "chiri does not know the layout of Ruby %s, so from outside it has only native "
                 "frames; use Ruby 3.1 to 4.0, or a newer chiri",
                 ruby->found.version[0] ? ruby->found.version : "in this build");
    return ruby;
}

static void *fork_vm(const void *vm)
{
    const struct ruby_process *parent = vm;
    struct ruby_process *ruby = memory_allocate(1, sizeof *ruby);
    memcpy(ruby, parent, offsetof(struct ruby_process, names));
    memcpy(ruby->trouble, parent->trouble, sizeof ruby->trouble);
    return ruby;
}

static void close_vm(void *vm)
{
    struct ruby_process *ruby = vm;
    ruby_names_free(&ruby->names);
    free(ruby);
}

static void look_for_zjit(struct ruby_process *ruby, struct stack_window *memory)
{
    if (ruby->found.exports.zjit_entry && !ruby->has_zjit)
        ruby->has_zjit = ruby_read_word(memory, ruby->found.exports.zjit_entry) != 0;
}

static bool discover(void *vm, const struct interpreter_access *access, uintptr_t thread_pointer,
                     struct interpreter_plan *plan)
{
    struct ruby_process *ruby = vm;
    if (ruby_discovery_search(&ruby->found, access->memory, thread_pointer)) {
        memcpy(plan, &ruby->found.plan, sizeof ruby->found.plan);
        ruby->lock = (struct ruby_lock){ ruby->found.plan.lock_holder, ruby->found.lock_queue };
        ruby->trouble[0] = '\0';
        look_for_zjit(ruby, access->memory);
        return true;
    }
    if (ruby->found.missing && ruby->found.failures >= RUBY_DISCOVERY_TRIES)
        snprintf(ruby->trouble, sizeof ruby->trouble,
                 "chiri cannot find the %s of this Ruby %s from outside, so it has only native "
                 "frames; start it with chiri record -- COMMAND, or use a release build of Ruby",
                 ruby->found.missing, ruby->found.version);
    return false;
}

static const char *find_trouble(const void *vm)
{
    const struct ruby_process *ruby = vm;
    return ruby->trouble[0] ? ruby->trouble : NULL;
}

static struct ruby_plan plan_of(const struct interpreter_plan *plan)
{
    struct ruby_plan own;
    memcpy(&own, plan, sizeof own);
    return own;
}

static size_t copy(const struct interpreter_plan *plan, struct stack_window *memory,
                   uintptr_t thread_pointer, void *into)
{
    struct ruby_plan own = plan_of(plan);
    return ruby_copy_make(&own, memory, thread_pointer, into);
}

static uintptr_t find_stack_end(const struct interpreter_plan *plan, struct stack_window *memory,
                                uintptr_t thread_pointer)
{
    struct ruby_plan own = plan_of(plan);
    struct ruby_target target = ruby_target_of_plan(&own);
    struct ruby_context context;
    return ruby_context_read(&target, memory, thread_pointer, &context) ? context.stack : 0;
}

static enum unwind_result step_generated(const void *vm, const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame)
{
    const struct ruby_process *ruby = vm;
    return ruby->has_zjit ? UNWIND_FAILED
                          : ruby_jit_step(&ruby->found.target, unwinder, stack, frame);
}

static void describe_vm(struct ruby_process *ruby, const struct interpreter_access *access)
{
    const struct ruby_discovery *found = &ruby->found;
    if (ruby->described_spool == access->writer->spool->number + 1)
        return;
    struct ruby_vm_record record = {
        .in_vm = interpreter_word_at(access, found->target.module.start),
        .access = RUBY_ACCESS_DIRECT,
        .unknown = (found->lock_queue && found->plan.gc_flags ? 0 : RUBY_UNKNOWN_LOCK) |
                   (ruby->exec_searches < MOST_EXEC_SEARCHES ? 0 : RUBY_UNKNOWN_EXEC),
    };
    text_copy(record.version, sizeof record.version, found->version);
    if (writer_add(access->writer, RECORD_RUBY_VM, &record, sizeof record, NULL, 0))
        ruby->described_spool = access->writer->spool->number + 1;
}

/* The generations are the agent's: see moment_of_collector() there. Without the collector's state,
 * each sample is one of its own. */
static struct ruby_moment moment_of(struct ruby_process *ruby, const struct ruby_copy *copy,
                                    struct stack_window *memory, bool is_still)
{
    enum { MARKING, RUNNING, DONE, GENERATIONS_PER_CYCLE };
    const struct ruby_discovery *found = &ruby->found;
    struct ruby_moment moment = { memory, memory, ruby->samples, .is_late = !is_still };
    if (!found->plan.gc_flags)
        return moment;
    bool is_running = copy->gc_flags & found->during_gc_mask;
    uint32_t mode = copy->gc_flags & RUBY_GC_MODE_MASK;
    moment.phase = mode == RUBY_GC_MODE_MARKING ? RUBY_GC_MARKING
                   : mode                       ? RUBY_GC_SWEEPING
                                                : RUBY_GC_OTHER;
    moment.generation = (copy->gc_count + 1) * GENERATIONS_PER_CYCLE;
    moment.generation += moment.phase == RUBY_GC_MARKING ? MARKING : is_running ? RUNNING : DONE;
    moment.is_collecting = is_running && copy->lock_holder == copy->thread;
    uint64_t major = ruby_majors_last_cycle(&ruby->majors, memory, found->plan.gc_count);
    if (major)
        moment.old_generation =
            LESSER((major + 1) * GENERATIONS_PER_CYCLE + DONE, moment.generation);
    uintptr_t count;
    moment.is_late = !is_still && (moment.phase == RUBY_GC_MARKING ||
                                   !window_read_word(memory, found->plan.gc_count, &count) ||
                                   count != copy->gc_count);
    return moment;
}

static bool was_started_by_vm(const struct ruby_process *ruby,
                              const struct interpreter_access *access, const struct walk *walk)
{
    if (!ruby->found.is_whole_module || access->tid == access->pid ||
        walk->frames[walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED))
        return false;
    uint32_t vm = frame_native_module(interpreter_word_at(access, ruby->found.target.module.start));
    for (size_t depth = 1; depth <= LESSER(walk->count, ROUTINE_DEPTH); depth++) {
        frame_word word = walk->frames[walk->count - depth].word;
        if (frame_kind_of(word) == FRAME_NATIVE && frame_native_module(word) == vm)
            return true;
    }
    return false;
}

/* Unless it is new, it is the timer thread, or is kept for the next Ruby thread. */
static struct interpreter_thread thread_without_frames(struct ruby_process *ruby,
                                                       const struct interpreter_access *access,
                                                       const struct interpreter_sample *sample)
{
    if (!was_started_by_vm(ruby, access, sample->walk))
        return (struct interpreter_thread){ 0 };
    return (struct interpreter_thread){
        .id = ruby_lock_find_new_thread(&ruby->found.target, access->memory, &ruby->lock,
                                        sample->start->sp),
        .is_idle = true,
    };
}

static void find_exec(struct ruby_process *ruby, const struct interpreter_access *access,
                      const struct ruby_frames *frames)
{
    struct ruby_target *target = &ruby->found.target;
    if (target->exec.size || ruby->exec_searches == MOST_EXEC_SEARCHES)
        return;
    ruby_discovery_find_exec(&ruby->found, access, frames);
    if (!target->exec.size && target->interpreter.size &&
        ++ruby->exec_searches == MOST_EXEC_SEARCHES)
        ruby->described_spool = 0;
}

static void weave(void *vm, const struct interpreter_access *access,
                  const struct interpreter_sample *sample, struct weave *weave,
                  struct interpreter_thread *thread)
{
    struct ruby_process *ruby = vm;
    const struct ruby_target *target = &ruby->found.target;
    describe_vm(ruby, access);
    if (++ruby->samples % SAMPLES_BETWEEN_ZJIT_CHECKS == 0 ||
        sample->walk->frames[sample->walk->count - 1].word == frame_pseudo(PSEUDO_TRUNCATED) ||
        (ruby->samples < SAMPLES_BETWEEN_ZJIT_CHECKS && sample->walk->has_generated))
        look_for_zjit(ruby, access->memory);
    struct cursor bytes = sample->copy;
    struct ruby_copy copy;
    if (!cursor_read(&bytes, &copy, sizeof copy) ||
        ruby_stack_ownership(sample->walk, &(struct ruby_context){ .tag = copy.tag }) ==
            RUBY_NOT_OWN) {
        *thread = thread_without_frames(ruby, access, sample);
        return;
    }
    *thread = (struct interpreter_thread){ copy.thread, copy.lock_holder == copy.thread };
    struct ruby_frames frames = { .count = cursor_left(&bytes) / sizeof *frames.copied,
                                  .copied = (const void *)bytes.next,
                                  .gap = copy.gap };
    find_exec(ruby, access, &frames);
    struct ruby_reader reader = ruby_names_reader(
        &ruby->names, target, access, moment_of(ruby, &copy, access->memory, sample->is_still));
    struct ruby_native_stack native = { sample->walk, sample->start->is_interrupted,
                                        interpreter_word_at(access, target->module.start),
                                        &ruby->call_sites };
    uint32_t names_before = ruby->names.count;
    ruby_stack_weave(&reader, &frames, &native, weave);
    thread->has_new_code = ruby->names.count != names_before;
}

static void inspect(void *vm, const struct interpreter_access *access,
                    struct interpreter_thread *thread, struct wait *wait)
{
    struct ruby_process *ruby = vm;
    const struct ruby_discovery *found = &ruby->found;
    struct stack_window *memory = access->memory;
    struct ruby_waiter waiter = { thread->id,
                                  ruby_lock_find_mutex(&found->target, memory, thread->id),
                                  thread->is_queued };
    ruby_lock_explain(&found->target, memory, &ruby->lock,
                      ruby_read_word(memory, found->plan.gc_flags) & found->during_gc_mask, &waiter,
                      wait);
    thread->is_queued = waiter.is_queued;
}

const struct interpreter ruby_interpreter = {
    .is_in_file = ruby_discovery_is_in_file,
    .open = open_vm,
    .fork = fork_vm,
    .close = close_vm,
    .discover = discover,
    .find_trouble = find_trouble,
    .copy = copy,
    .find_stack_end = find_stack_end,
    .step_generated = step_generated,
    .weave = weave,
    .inspect = inspect,
};
