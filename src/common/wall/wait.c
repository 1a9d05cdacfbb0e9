#include "common/wall/wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* The call's number, its six arguments, sp and pc. Outside any call there are -1, sp and pc. */
enum { CALL_FIELDS = 9, LEAST_FIELDS = 3 };

enum {
    CONTENDED = 2,           /* the word of a lock that somebody waits for */
    LOCK_PI_WITH_CLOCK = 13, /* FUTEX_LOCK_PI2, which older headers lack */
    MUTEX_KIND_MASK = 0x3f3,
    MOST_MUTEX_USERS = 1 << 14,
    READERS_WRITE_LOCKED = 2,
};

/* The first fields of glibc's structures, which static initializers have made part of its ABI. */
struct mutex {
    uint32_t word;
    uint32_t depth;
    uint32_t owner;
    uint32_t users;
    uint32_t kind;
};

struct read_write_lock {
    uint32_t readers;
    uint32_t writers;
    uint32_t phase_futex;
    uint32_t writers_futex;
    uint32_t unused[2];
    uint32_t writer;
};

struct stream_lock {
    uint32_t word;
    uint32_t depth;
    uintptr_t owner;
};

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
        return WAIT_PARKED;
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

static const char *parse_field(const char *text, uint64_t *value)
{
    unsigned base = text[0] == '0' && text[1] == 'x' ? 16 : 10;
    *value = 0;
    for (text += base == 16 ? 2 : 0; *text > ' '; text++)
        *value = *value * base + (unsigned)(*text >= 'a' ? *text - 'a' + 10 : *text - '0');
    return text + (*text != '\0');
}

enum sighting blocked_call_parse(const char *line, struct blocked_call *call)
{
    if (line[0] == 'r')
        return SEEN_RUNNING;
    uint64_t fields[CALL_FIELDS] = { 0 };
    size_t count = 0;
    while (*line && count < CALL_FIELDS)
        line = parse_field(line, &fields[count++]);
    if (count < LEAST_FIELDS || !fields[count - 1])
        return SEEN_NOTHING;
    *call = (struct blocked_call){ fields[count - 2], fields[count - 1], WAIT_OTHER };
    if (count == CALL_FIELDS)
        call->kind = kind_of_call(fields[0], &fields[1]);
    if (call->kind == WAIT_PARKED) {
        call->futex = fields[1];
        call->operation = (uint32_t)fields[2] & FUTEX_CMD_MASK;
        call->expected = (uint32_t)fields[3];
    }
    return SEEN_BLOCKED;
}

static bool read_mutex(struct stack_window *memory, uintptr_t address, struct mutex *mutex)
{
    return window_read(memory, address, mutex, sizeof *mutex) && mutex->word && mutex->owner &&
           mutex->owner <= FUTEX_TID_MASK && mutex->users - 1 < MOST_MUTEX_USERS &&
           !(mutex->kind & ~MUTEX_KIND_MASK);
}

static uint32_t read_writer(struct stack_window *memory, uintptr_t address)
{
    struct read_write_lock lock;
    bool is_written = window_read(memory, address, &lock, sizeof lock) &&
                      (lock.readers & READERS_WRITE_LOCKED) && lock.phase_futex <= 3 &&
                      lock.writers_futex - 1 < 3 && !lock.unused[0] && !lock.unused[1];
    return is_written ? lock.writer : 0;
}

/* A waiter sleeps on one of two words, of which only the first is aligned as the lock is. */
static uintptr_t read_write_lock_of(uintptr_t futex)
{
    return align_down(futex, sizeof(uintptr_t)) - offsetof(struct read_write_lock, phase_futex);
}

static uintptr_t read_stream_owner(struct stack_window *memory, uintptr_t address)
{
    struct stream_lock lock;
    return window_read(memory, address, &lock, sizeof lock) && lock.owner > UINT32_MAX &&
                   lock.owner % sizeof lock == 0
               ? lock.owner
               : 0;
}

/* Conditions, semaphores and joins use FUTEX_WAIT_BITSET, as does a lock with a timeout. */
void blocked_call_classify(struct blocked_call *call, struct stack_window *memory)
{
    if (!call->futex)
        return;
    bool inherits_priority =
        call->operation == FUTEX_LOCK_PI || call->operation == LOCK_PI_WITH_CLOCK;
    bool is_plain = call->operation == FUTEX_WAIT && call->expected == CONTENDED;
    struct mutex mutex;
    bool may_be_mutex =
        inherits_priority || call->expected == CONTENDED || (call->expected & FUTEX_WAITERS);
    call->lock = call->futex;
    if (may_be_mutex && read_mutex(memory, call->futex, &mutex)) {
        call->lock_kind = LOCK_MUTEX;
    } else if (is_plain || inherits_priority) {
        /* A mutex has no owner while it changes hands. */
        call->lock_kind = read_stream_owner(memory, call->futex) ? LOCK_STREAM : LOCK_MUTEX;
    } else if ((call->expected | 1) == (CONTENDED | 1) &&
               read_writer(memory, read_write_lock_of(call->futex))) {
        call->lock_kind = LOCK_READ_WRITE;
        call->lock = read_write_lock_of(call->futex);
    }
    if (call->lock_kind != LOCK_UNKNOWN)
        call->kind = WAIT_LOCK;
}

struct wait blocked_call_wait(const struct blocked_call *call, struct stack_window *memory)
{
    struct wait wait = { call->kind, call->futex };
    struct mutex mutex;
    if (call->lock_kind == LOCK_MUTEX && read_mutex(memory, call->lock, &mutex))
        wait.holder_tid = mutex.owner;
    else if (call->lock_kind == LOCK_READ_WRITE)
        wait.holder_tid = read_writer(memory, call->lock);
    else if (call->lock_kind == LOCK_STREAM)
        wait.holder_handle = read_stream_owner(memory, call->lock);
    return wait;
}

bool mutex_is_contended_under(struct stack_window *memory, uintptr_t address, uint32_t tid)
{
    struct mutex mutex;
    return read_mutex(memory, address, &mutex) && mutex.owner == tid &&
           (mutex.word == CONTENDED || (mutex.word & FUTEX_WAITERS));
}
