#include "agent/api/usage.h"

#include <sys/resource.h>

#include "agent/runtime/thread.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

static struct region_record read_usage(int who)
{
    struct rusage usage = { 0 };
    SYSTEM_CALL(SYS_getrusage, who, &usage);
    return (struct region_record){
        .wall_ns = clock_now_ns(),
        .user_ns = usage.ru_utime.tv_sec * NS_PER_SECOND + usage.ru_utime.tv_usec * NS_PER_US,
        .system_ns = usage.ru_stime.tv_sec * NS_PER_SECOND + usage.ru_stime.tv_usec * NS_PER_US,
        .peak_resident_bytes = who == RUSAGE_SELF ? usage.ru_maxrss * 1024 : 0,
    };
}

struct usage usage_start(int who)
{
    return (struct usage){ who, read_usage(who) };
}

void usage_write(const struct usage *usage, const struct recording *plan)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    struct region_record record = read_usage(usage->who);
    record.recording_start_ns = (plan ? plan : session->recording)->start_ns;
    record.wall_ns -= usage->at_start.wall_ns;
    record.user_ns -= usage->at_start.user_ns;
    record.system_ns -= usage->at_start.system_ns;
    writer_add(&thread->writer, RECORD_REGION, &record, sizeof record, NULL, 0);
    thread_leave(thread);
}
