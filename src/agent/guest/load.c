/* The agent's constructor. */
#include <errno.h>
#include <unistd.h>

#include "agent/guest/exec.h"
#include "agent/guest/seccomp.h"
#include "agent/guest/signal_action.h"
#include "agent/guest/signal_handler.h"
#include "agent/guest/signal_mask.h"
#include "agent/guest/signal_send.h"
#include "agent/guest/system_call_wrapper.h"
#include "agent/runtime/lifecycle.h"
#include "agent/runtime/real_libc.h"
#include "common/base/private_files.h"

/* The agent is linked to run before every other constructor, so that those are profiled too. libc
 * has not set `environ` by then, which tells this from a dlopen. */
__attribute__((constructor)) static void on_load(int argc, char **argv, char **environment)
{
    (void)argc;
    (void)argv;
    int saved_errno = errno;
    session_set_from_start(!environ);
    if (!environ)
        environ = environment;
    /* A signal handler may call a wrapper, and must not ask the loader. */
    real_libc_find();
    signal_action_find_originals();
    signal_mask_find_originals();
    signal_send_find_originals();
    system_call_find_original();
    exec_find_originals();
    seccomp_find_originals();
    private_files_enable();
    lifecycle_load(signal_handler_install);
    errno = saved_errno;
}
