#include "tool/views/stacks.h"

#include <string.h>

#include "tool/analysis/last_samples.h"
#include "tool/analysis/selection.h"
#include "tool/cli/arguments.h"
#include "tool/model/builder.h"
#include "tool/sources/kernel/targets.h"
#include "tool/sources/record.h"
#include "tool/sources/wall/glance.h"

static const struct option_spec options[] = {
    { "pid", 'p', "PID[,PID]", "The processes, with their descendants; may be repeated" },
    { "no-children", 0, NULL, "Leave out the descendants" },
    { "frames", 0, "WHICH", "mixed (the default), native, all, or one interpreter's, as ruby" },
    { "json", 0, NULL, "Print JSON" },
    { 0 },
};

/* Prints how the threads of a profile of wall time stood at its end. */
static bool print_stacks(const struct profile *whole, const struct selection *selection,
                         bool is_json, struct error *error)
{
    struct profile *profile = selection_derive(whole, selection, error);
    if (!profile)
        return false;
    struct moment moment = moment_at_end(profile, 0);
    struct terminal terminal = terminal_of(stdout);
    if (is_json)
        stacks_print_json(stdout, profile, &moment);
    else
        stacks_print(&terminal, profile, &moment);
    fflush(stdout);
    bool lacks_stacks = false;
    VECTOR_EACH(&moment.threads, thread)
        lacks_stacks |= !thread->stack;
    VECTOR_EACH(&profile->notes, note) {
        const char *text = profile_string(profile, note->text);
        if (note->level == NOTE_WARNING && (lacks_stacks || !strstr(text, GLANCE_LACKS_STACKS)))
            command_say("%s", text);
    }
    moment_free(&moment);
    profile_free(profile);
    return true;
}

/* What may not be seen from outside, a process that has the agent tells by its spool. */
static bool look(struct run *run, struct error *error)
{
    bool is_seen = run_record(run, error);
    if (!is_seen) {
        profile_free(run->profile);
        run->profile = builder_create();
    }
    struct targets targets = { .with_descendants = !run->skips_children };
    bool are_named = true;
    VECTOR_EACH(&run->pids, pid)
        are_named = are_named && targets_name(&targets, *pid, &(struct error){ 0 });
    thread_list processes = targets_list(&targets);
    bool is_recorded = are_named && last_samples_add(run->profile, &processes);
    VECTOR_FREE(&processes);
    targets_free(&targets);
    return is_seen || is_recorded;
}

static int run_command(const struct arguments *arguments, struct error *error)
{
    struct run run = { .skips_children = arguments_has(arguments, "no-children") };
    struct selection selection = { 0 };
    glance_prepare(&run);
    bool is_printed =
        arguments_pids(arguments, &run.pids, error) &&
        (run.pids.count > 0 ||
         error_set_usage(error, "stacks needs a running process, as in: chiri stacks -p 1234")) &&
        selection_parse_frames(arguments_text(arguments, "frames", "mixed"), &selection.frames,
                               error) &&
        look(&run, error) &&
        print_stacks(run.profile, &selection, arguments_has(arguments, "json"), error);
    run_free(&run);
    return is_printed ? EXIT_OK : command_failed(error);
}

const struct command stacks_command = {
    .name = "stacks",
    .summary = "Show what every thread of a running process is doing",
    .usage = "[--json] -p PID[,PID...]",
    .description =
        "Prints the state and the stack of each thread of the processes and their descendants, "
        "innermost frame first. Threads with equal stacks are grouped. A thread that waits for a "
        "lock is shown with the lock's holder, and a deadlock with its cycle. Blocked threads are "
        "not woken or stopped.",
    .options = { options },
    .examples = "chiri stacks -p 1234\n"
                "chiri stacks --frames ruby -p $(cat tmp/pids/server.pid)",
    .run = run_command,
};
