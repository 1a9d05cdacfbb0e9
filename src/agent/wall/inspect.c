#include "agent/wall/inspect.h"

#include "agent/runtime/lines.h"
#include "agent/runtime/tasks.h"
#include "agent/wall/task_files.h"
#include "common/base/system_call.h"
#include "common/base/text.h"

enum { LINE_BYTES = 256, MOST_FIELDS = 9 };

/* Of /proc/PID/task/TID/syscall: the call's number, its six arguments, sp and pc. A thread that is
 * blocked outside any call has -1, sp and pc. */
struct fields {
    uint64_t values[MOST_FIELDS];
    size_t count;
    bool is_running;
};

static bool parse_fields(const char *line, void *context)
{
    struct fields *fields = context;
    fields->is_running = line[0] == 'r';
    for (; *line && !fields->is_running && fields->count < MOST_FIELDS; line += *line == ' ') {
        bool is_hexadecimal = line[0] == '0' && line[1] == 'x';
        line = lines_parse_number(line + (is_hexadecimal ? 2 : line[0] == '-'),
                                  is_hexadecimal ? 16 : 10, &fields->values[fields->count++]);
    }
    return false;
}

static struct fields read_fields(uint32_t tid, enum task_file file)
{
    char line[LINE_BYTES];
    struct fields fields = { 0 };
    task_files_read(tid, file, line, sizeof line, parse_fields, &fields);
    return fields;
}

struct task_reading {
    struct task_facts *facts;
    bool is_programs;
};

/* "TID (NAME) STATE", five numbers, and the kernel's flags. A name may hold any character. */
static bool parse_stat(const char *line, void *context)
{
    enum { FIELDS_BEFORE_FLAGS = 7, IS_EXITING = 0x4, IS_IO_WORKER = 0x10 };
    struct task_reading *reading = context;
    const char *name = strchr(line, '(');
    const char *rest = strrchr(line, ')');
    if (name && rest > name)
        text_copy(reading->facts->name, LESSER(sizeof reading->facts->name, (size_t)(rest - name)),
                  name + 1);
    for (int field = 0; rest && field < FIELDS_BEFORE_FLAGS; field++)
        rest = strchr(rest + 1, ' ');
    uint64_t flags = 0;
    if (rest)
        lines_parse_number(rest + 1, 10, &flags);
    reading->is_programs = rest && !(flags & (IS_EXITING | IS_IO_WORKER));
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

static enum wait_kind kind_of_call(uint64_t number, const uint64_t *arguments)
{
    switch (number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
#ifdef SYS_pause
    case SYS_pause:
#endif
        return WAIT_SLEEP;
    case SYS_futex:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        return WAIT_LOCK;
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case SYS_clone3:
#ifdef SYS_vfork
    case SYS_vfork:
#endif
        return WAIT_CHILD;
    /* Waiting for no descriptor is an old way to sleep. */
    case SYS_ppoll:
#ifdef SYS_poll
    case SYS_poll:
#endif
        return (uint32_t)arguments[1] ? WAIT_IO : WAIT_SLEEP;
    case SYS_pselect6:
#ifdef SYS_select
    case SYS_select:
#endif
        return (uint32_t)arguments[0] ? WAIT_IO : WAIT_SLEEP;
    case SYS_restart_syscall:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
    case SYS_membarrier:
    case SYS_rt_sigreturn:
        return WAIT_OTHER;
    default:
        /* Nearly all the other calls that block are about files, pipes and sockets. */
        return WAIT_IO;
    }
}

enum sighting inspect_thread(uint32_t tid, struct unwind_frame *frame, enum wait_kind *kind)
{
    struct fields fields = read_fields(tid, TASK_SYSCALL);
    if (fields.is_running)
        return SEEN_RUNNING;
    struct task_facts facts;
    if ((fields.count < 3 || !fields.values[fields.count - 1]) && !inspect_task(tid, &facts) &&
        tasks_count() > 0)
        return SEEN_ENDED;
    if (fields.count < 3)
        return SEEN_NOTHING;
    *frame = (struct unwind_frame){ .sp = fields.values[fields.count - 2],
                                    .pc = fields.values[fields.count - 1],
                                    .is_interrupted = true };
    *kind = fields.count == MOST_FIELDS ? kind_of_call(fields.values[0], &fields.values[1])
                                        : WAIT_OTHER;
    return frame->pc ? SEEN_BLOCKED : SEEN_RUNNING;
}

int64_t inspect_ready_ns(uint32_t tid)
{
    return (int64_t)read_fields(tid, TASK_SCHEDSTAT).values[1];
}
