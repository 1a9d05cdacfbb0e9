/* The floor of sampling by signals, as a library to preload: a perf event signals the main thread
 * 1,000 times a second through O_ASYNC, and the handler does nothing. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void do_nothing(int number)
{
    (void)number;
}

__attribute__((constructor)) static void start_sampling(void)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000000,
        .exclude_kernel = 1,
    };
    struct f_owner_ex owner = { .type = F_OWNER_TID, .pid = gettid() };
    sigaction(SIGURG, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_RESTART },
              NULL);
    int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0 || fcntl(event, F_SETOWN_EX, &owner) != 0 ||
        fcntl(event, F_SETSIG, SIGURG) != 0 || fcntl(event, F_SETFL, O_ASYNC) != 0) {
        perror("empty handler");
        exit(1);
    }
}
