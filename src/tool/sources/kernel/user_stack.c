#include "tool/sources/kernel/user_stack.h"

#include "tool/sources/kernel/generated.h"

struct describer {
    const struct spools *spools;
    struct task_thread *thread;
};

static void describe_file(void *context, const struct mapped_file *file)
{
    const struct describer *describer = context;
    spools_describe_file(describer->spools, describer->thread, file);
}

struct live_stack user_stack_read(struct live_stacks *stacks, const struct spools *spools,
                                  struct task_thread *thread, const struct thread_sample *sample)
{
    struct describer describer = { spools, thread };
    struct stack_sink sink = { spools_writer(spools, thread), describe_file, &describer };
    struct live_stack stack = live_stack_read(stacks, thread, sample, &sink);
    if (stack.walk->has_generated)
        generated_note_sample(spools, thread, stack.walk, sample->time_ns);
    struct process_spool *process = thread->process->data;
    titles_check(&process->title, spools->recording, thread->process, sink.writer);
    return stack;
}
