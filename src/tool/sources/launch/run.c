#include "tool/sources/launch/run.h"

/* This fails only if the program has deleted the folder, and the run then gets a new one. */
void run_save_plan(struct run *run)
{
    recording_apply_plan(run->recording, &run->plan);
    recording_save_plan(&run->plan, run->folder);
}

bool run_prepare_launch(struct run *run, struct launch *launch, const char *path,
                        char *const *words, struct error *error)
{
    if (!launch_prepare(launch, path, words, run->environment.entries.items, error))
        return false;
    run->recording->first_pid = (uint32_t)launch->pid;
    launch->duration_ns = run->duration_ns;
    launch->recording = run->recording;
    launch->say = run->say;
    if (run->observer)
        run->observer->begin(run, &launch->pid, 1);
    return true;
}

void run_close_launch(struct run *run, struct launch *launch)
{
    if (run->observer)
        run->observer->end(run);
    struct recording_outcome *outcome = &run->plan.outcome;
    *outcome = launch->outcome;
    /* The kernel tells what a process used only to its parent, and a daemon's is not chiri. */
    if (launch->survivors.daemon.pid) {
        outcome->wall_ns = launch->survivors.followed_until_ns - launch->start_ns;
        outcome->user_ns = outcome->system_ns = outcome->peak_resident_bytes = -1;
        outcome->minor_faults = outcome->major_faults = -1;
    }
    run_save_plan(run);
    survivors_add_notes(&launch->survivors, run->profile);
    if (launch->outcome.is_known)
        run->status = launch->outcome.status;
    launch_close(launch);
}
