#include "tool/sources/kernel/missing_frames.h"

#include "tool/process/live_stack.h"

#define NATIVE_ONLY "process %d (%s) has only native frames, and none of its interpreter's, "
#define FROM_INSIDE ". Or start it with chiri record -- COMMAND"

static char *explain(const struct task_process *process, const struct stops *stops, bool is_copied)
{
    struct error error;
    if (process->interpreters.refusal) {
        tracer_explain_refusal(0, process->interpreters.refusal, &error);
        return memory_format(NATIVE_ONLY "because chiri may not read it: %s" FROM_INSIDE,
                             process->pid, process->name, error.message);
    }
    char *trouble = live_stacks_find_trouble(process);
    if (trouble || is_copied)
        return trouble;
    if (stops->has_failed && (!stops->refused_pid || stops->refused_pid == process->pid))
        return memory_format(NATIVE_ONLY
                             "because chiri cannot stop it at its samples: %s" FROM_INSIDE,
                             process->pid, process->name, stops->failure.message);
    if (!stops->copier.period_ns && !stops->copier.ring)
        return memory_format(NATIVE_ONLY "because for this event those take BPF; run chiri as "
                                         "root, and see chiri doctor",
                             process->pid, process->name);
    return NULL;
}

/* A VM that was only slow to start loses its warning again. */
void missing_frames_check(struct missing_frames *missing, const struct task_process *process,
                          const struct stops *stops, bool is_copied)
{
    if (missing->warning && (missing->pid != process->pid || !is_copied))
        return;
    free(missing->warning);
    *missing = (struct missing_frames){ process->pid, explain(process, stops, is_copied) };
}

void missing_frames_free(struct missing_frames *missing)
{
    free(missing->warning);
    *missing = (struct missing_frames){ 0 };
}
