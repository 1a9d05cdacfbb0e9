#include "agent/cpu/perf_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>

#include "agent/runtime/sandbox.h"
#include "agent/runtime/signals.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"

static long signal_by_descriptor(long descriptor, pid_t tid)
{
    struct f_owner_ex owner = { .type = F_OWNER_TID, .pid = tid };
    long result = SYSTEM_CALL(SYS_fcntl, descriptor, F_SETOWN_EX, &owner);
    if (result == 0)
        result = SYSTEM_CALL(SYS_fcntl, descriptor, F_SETSIG, signals_number());
    return result == 0 ? SYSTEM_CALL(SYS_fcntl, descriptor, F_SETFL, O_ASYNC) : result;
}

struct request {
    pid_t tid;
    int64_t period_ns;
    long result; /* the mapping, or -errno */
};

static void open_event(void *state)
{
    struct request *request = state;
    bool traps = signals_number() == SIGTRAP;
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = request->period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sigtrap = traps,
        .remove_on_exec = traps,
        .sig_data = traps ? SIGNALS_COOKIE : 0,
    };
    long descriptor =
        SYSTEM_CALL(SYS_perf_event_open, &attributes, request->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    long result = descriptor;
    if (descriptor >= 0) {
        result = traps ? 0 : signal_by_descriptor(descriptor, request->tid);
        if (result == 0)
            result = SYSTEM_CALL(SYS_mmap, system_place(1), getauxval(AT_PAGESZ), PROT_READ,
                                 MAP_SHARED, descriptor, 0);
        /* Never PERF_EVENT_IOC_REFRESH: on a software clock it freezes Linux 6.16 and 6.17. */
        if (result >= 0)
            SYSTEM_CALL(SYS_ioctl, descriptor, PERF_EVENT_IOC_ENABLE, 0);
        SYSTEM_CALL(SYS_close, descriptor);
    }
    request->result = result;
}

void *perf_clock_start(int64_t period_ns, int *failure)
{
    struct request request = { (pid_t)SYSTEM_CALL(SYS_gettid), period_ns, 0 };
    *failure = sandbox_allows(SANDBOX_PERF) ? private_files_run(open_event, &request) : EPERM;
    if (request.result < 0)
        *failure = (int)-request.result;
    return *failure ? NULL : (void *)request.result;
}

void perf_clock_stop(void *clock)
{
    system_unmap(clock, getauxval(AT_PAGESZ));
}
