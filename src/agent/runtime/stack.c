#include "agent/runtime/stack.h"

#include "agent/runtime/memory.h"
#include "agent/runtime/memos.h"
#include "agent/runtime/modules.h"
#include "common/base/system_call.h"

enum {
    /* About a millisecond's walk. Deeper stacks are marked as truncated. */
    STEP_LIMIT = 1 << 18,
    ROOMY_STACK_BYTES = 48 * 1024,
};

_Atomic uint32_t stack_generation;

static struct unwind_cache *cache;

bool stack_prepare(void)
{
    cache = cache ? cache : system_map_zeroes(UNWIND_CACHE_BYTES);
    return cache != NULL;
}

void stack_expect_large_program(void)
{
    if (cache)
        memory_populate(cache, UNWIND_CACHE_BYTES);
}

static const struct unwind_module *find_module(void *context, uintptr_t address)
{
    struct capture *capture = context;
    const struct unwind_module *module = capture->last_module;
    if (module && address - module->start < module->end - module->start)
        return module;
    module = modules_find_and_hold(capture->thread, &capture->hold, address);
    capture->last_module = module ? module : capture->last_module;
    if (UNLIKELY(capture->hold.is_beside_unloading))
        memory_stop_probing(capture->window);
    return module;
}

static enum unwind_result step_generated(const struct unwinder *unwinder,
                                         struct stack_window *stack, struct unwind_frame *frame)
{
    enum unwind_result result = UNWIND_FAILED;
    for (const struct feature **feature = active_features; *feature && result == UNWIND_FAILED;
         feature++) {
        if ((*feature)->step_generated)
            result = (*feature)->step_generated(unwinder, stack, frame);
    }
    return result;
}

static inline spool_ref walk_and_store(struct capture *capture)
{
    struct thread *thread = capture->thread;
    struct unwinder unwinder = { .cache = cache,
                                 .find_module = find_module,
                                 .step_generated = step_generated,
                                 .context = capture };
    capture->walk = (struct walk){ .frames = thread->walked,
                                   .capacity = WEAVE_MAX_NATIVE_FRAMES,
                                   .step_limit = STEP_LIMIT,
                                   .memo = &thread_memos(thread)->walk };
    unwind_walk(&unwinder, capture->window, capture->start, &capture->walk);
    modules_release(&capture->hold);
    capture->weave.storage = &thread->interpreted;
    FEATURES_CALL(after_walk, capture);

    struct spool_header *spool = thread->writer.spool;
    size_t count = capture->walk.count;
    thread->is_last_stack_plain = !capture->weave.run_count && !capture->may_change &&
                                  !capture->walk.has_generated && count <= FOOTPRINT_MAX_WORDS;
    if (capture->weave.run_count)
        return tree_stack(spool, &thread->memo, thread->woven, sizeof(frame_word),
                          weave_splice(&capture->weave, &capture->walk, thread->woven));
    return tree_stack(spool, &thread->memo, &thread->walked[count - 1].word,
                      -(ptrdiff_t)sizeof(struct walked_frame), count);
}

static spool_ref capture_running(struct thread *thread, const struct thread *subject,
                                 const struct unwind_frame *start)
{
    struct probing_window probing;
    memory_open_window(&probing, start->sp,
                       thread_stack_holds(subject, start->sp, 0) ? subject->stack_high : 0);
    struct capture capture = {
        .thread = thread, .subject = subject, .start = start, .window = &probing.window
    };
    return walk_and_store(&capture);
}

spool_ref stack_capture(struct thread *thread, const struct thread *subject,
                        const struct unwind_frame *start)
{
    return thread->last_stack = capture_running(thread, subject, start);
}

spool_ref stack_capture_blocked(struct thread *thread, const struct thread *subject,
                                const struct unwind_frame *start, enum wait_kind *wait)
{
    struct copying_window copying;
    memory_open_copying_window(&copying, start->sp,
                               thread_stack_holds(subject, start->sp, 0) ? subject->stack_high : 0);
    struct capture capture = { .thread = thread,
                               .subject = subject,
                               .start = start,
                               .window = &copying.window,
                               .wait = *wait };
    spool_ref stack = walk_and_store(&capture);
    *wait = capture.wait;
    return stack;
}

struct hook_capture {
    const struct unwind_frame *start;
    spool_ref stack;
};

static void capture_own_stack(void *argument)
{
    struct hook_capture *capture = argument;
    capture->stack = capture_running(current_thread, current_thread, capture->start);
}

/* Leaves last_stack alone: it stands for where the thread spends its time, and a hook is called
 * where it allocates. */
spool_ref stack_capture_in_hook(struct thread *thread, const struct unwind_frame *start)
{
    if (LIKELY(thread_stack_holds(thread, start->sp, ROOMY_STACK_BYTES)))
        return capture_running(thread, thread, start);
    struct hook_capture capture = { start };
    thread_call_with_room(thread, ROOMY_STACK_BYTES, capture_own_stack, &capture);
    return capture.stack;
}

static const struct unwind_module *find_permanent_module(void *thread, uintptr_t address)
{
    return modules_is_permanent(address) ? modules_find(thread, address) : NULL;
}

bool stack_take_footprint(struct thread *thread, const struct unwind_frame *start,
                          struct footprint *footprint)
{
    if (!thread->is_last_stack_plain || !thread_stack_holds(thread, start->sp, ROOMY_STACK_BYTES))
        return false;
    struct unwinder unwinder = { .cache = cache,
                                 .find_module = find_permanent_module,
                                 .context = thread };
    struct stack_window window = { .low = start->sp, .high = thread->stack_high };
    return footprint_take(&unwinder, &window, start, footprint);
}
