/* The agent's constructor. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "agent/guest/prctl.h"
#include "agent/guest/signal_handler.h"
#include "agent/guest/system_call_wrapper.h"
#include "agent/runtime/export.h"
#include "agent/runtime/lifecycle.h"
#include "agent/runtime/lines.h"
#include "agent/runtime/real_libc.h"
#include "agent/runtime/sandbox.h"
#include "agent/runtime/title.h"
#include "common/base/private_files.h"

/* Runs before the handler that starts the child's session. */
static void on_fork_in_child(void)
{
    prctl_forget_dispatch();
    if (sandbox_allows(SANDBOX_AGENT))
        session_note_entry();
}

/* A real exec leaves one thread. qemu-user has one of its own, and hands its environment to the
 * program that it emulates: if the agent is in qemu already, a second would count all time again.
 * qemu makes up /proc/self/maps, but not this file. */
static bool names_no_recording(const char *line, void *is_found)
{
    const char *name = strrchr(line, '/');
    *(bool *)is_found = name && strcmp(name + 1, RECORDING_FILE) == 0 && strstr(line, "/chiri-");
    return !*(bool *)is_found;
}

static bool is_emulator_recorded(void)
{
    bool is_found = false;
    char line[PATH_MAX];
    if (!private_files_is_only_thread())
        lines_read("/proc/thread-self/maps", line, sizeof line, names_no_recording, &is_found);
    return is_found;
}

/* The agent is linked to run before every other constructor, so that those are profiled too. libc
 * has not set `environ` by then, which tells this from a dlopen. */
__attribute__((constructor)) static void on_load(int argc, char **argv, char **environment)
{
    int saved_errno = errno;
    session_note_entry();
    session_set_from_start(!environ);
    if (!environ)
        environ = environment;
    real_libc_find();
    if (session_is_from_start())
        title_note_arguments(argc, argv);
    export_find_all_next();
    system_call_find_original();
    private_files_enable();
    /* The loader itself reads the counter, so a new image cannot have it forbidden. */
    if (!session_is_from_start())
        real_libc_check_counter();
    pthread_atfork(NULL, NULL, on_fork_in_child);
    if (!session_is_from_start() || !is_emulator_recorded())
        lifecycle_load(signal_handler_install);
    errno = saved_errno;
}
