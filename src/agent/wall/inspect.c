#include "agent/wall/inspect.h"

#include "agent/runtime/lines.h"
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

static struct fields read_fields(uint32_t tid, const char *name)
{
    char path[64];
    struct text text = text_over(path, sizeof path);
    text_add(&text, "/proc/self/task/");
    text_add_number(&text, tid, 10);
    text_add(&text, name);
    char line[LINE_BYTES];
    struct fields fields = { 0 };
    lines_read(path, line, sizeof line, parse_fields, &fields);
    return fields;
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
    struct fields fields = read_fields(tid, "/syscall");
    if (fields.is_running)
        return SEEN_RUNNING;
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
    return (int64_t)read_fields(tid, "/schedstat").values[1];
}
