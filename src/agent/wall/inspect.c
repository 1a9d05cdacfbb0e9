#include "agent/wall/inspect.h"

#include "agent/runtime/lines.h"
#include "agent/runtime/tasks.h"
#include "agent/wall/task_files.h"

enum { LINE_BYTES = 256 };

struct task_reading {
    struct task_facts *facts;
    bool is_programs;
};

static bool parse_stat(const char *line, void *context)
{
    struct task_reading *reading = context;
    reading->is_programs = task_stat_parse(line, reading->facts);
    return true;
}

bool inspect_task(uint32_t tid, struct task_facts *facts)
{
    char line[LINE_BYTES];
    struct task_reading reading = { facts };
    *facts = (struct task_facts){ 0 };
    task_files_read(tid, TASK_STAT, line, sizeof line, parse_stat, &reading);
    return reading.is_programs;
}

struct call_reading {
    struct blocked_call *call;
    enum sighting sighting;
};

static bool parse_call(const char *line, void *context)
{
    struct call_reading *reading = context;
    reading->sighting = blocked_call_parse(line, reading->call);
    return false;
}

enum sighting inspect_thread(uint32_t tid, struct blocked_call *call)
{
    char line[LINE_BYTES];
    struct call_reading reading = { call, SEEN_NOTHING };
    task_files_read(tid, TASK_SYSCALL, line, sizeof line, parse_call, &reading);
    struct task_facts facts;
    bool has_ended =
        reading.sighting == SEEN_NOTHING && !inspect_task(tid, &facts) && tasks_count() > 0;
    return has_ended ? SEEN_ENDED : reading.sighting;
}

/* "CPU_NS READY_NS TURNS" */
static bool parse_readiness(const char *line, void *readiness)
{
    uint64_t numbers[3] = { 0 };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        line = lines_parse_number(line, 10, &numbers[i]);
        line += *line == ' ';
    }
    *(struct readiness *)readiness = (struct readiness){ (int64_t)numbers[1], numbers[2] };
    return false;
}

struct readiness inspect_readiness(uint32_t tid)
{
    char line[LINE_BYTES];
    struct readiness readiness = { 0 };
    task_files_read(tid, TASK_SCHEDSTAT, line, sizeof line, parse_readiness, &readiness);
    return readiness;
}
