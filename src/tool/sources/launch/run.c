#include "tool/sources/launch/run.h"

bool run_prepare_launch(struct run *run, struct launch *launch, const char *path,
                        char *const *words, struct error *error)
{
    if (!launch_prepare(launch, path, words, run->environment.entries.items, error))
        return false;
    launch->duration_ns = run->duration_ns;
    launch->recording = run->recording;
    return true;
}

void run_close_launch(struct run *run, struct launch *launch)
{
    run->recording->outcome = launch->outcome;
    if (launch->outcome.is_known)
        run->status = launch->outcome.status;
    launch_close(launch);
}
