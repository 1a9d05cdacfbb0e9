/* Wraps the exec functions. The next image inherits the mask and the ignoring that the program
 * asked for, and never a pending sample, which would kill one that has no agent. */
#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "agent/guest/signal_action.h"
#include "agent/guest/signal_mask.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/thread.h"

DEFINE_NEXT(execve)
DEFINE_NEXT(execveat)
DEFINE_NEXT(execvpe)
DEFINE_NEXT(fexecve)

/* What to undo when the exec fails. */
struct departure {
    bool has_changed_mask;
    bool is_ignoring;
    uint64_t mask;
    struct thread *thread;
};

static struct departure depart(void)
{
    struct departure departure = { 0 };
    uint64_t ours = signals_bit(signals_number());
    if (!ours)
        return departure;
    uint64_t wanted = signal_mask_of_program();
    departure.mask = signals_change_mask(SIG_UNBLOCK, ours);
    departure.has_changed_mask = departure.mask != wanted;
    /* The signal may be blocked only once the thread's clocks have stopped. It stays inside the
     * agent, or a last sample would start them again. */
    if ((wanted & ours) && !session_is_borrowed() && (departure.thread = thread_enter()))
        thread_part(departure.thread);
    if (departure.has_changed_mask || (wanted & ours))
        signals_restore(wanted);
    departure.is_ignoring = signal_action_ignore_as_program();
    return departure;
}

static int come_back(const struct departure *departure)
{
    int failure = errno;
    if (departure->is_ignoring)
        signal_action_resume();
    if (departure->has_changed_mask)
        signals_restore(departure->mask);
    if (departure->thread) {
        departure->thread->has_deferred_signal = false;
        thread_leave(departure->thread);
        thread_visit();
    }
    errno = failure;
    return -1;
}

EXPORTED int execve(const char *path, char *const words[], char *const environment[])
{
    struct departure departure = depart();
    next_execve()(path, words, environment);
    return come_back(&departure);
}

EXPORTED int execveat(int folder, const char *path, char *const words[], char *const environment[],
                      int flags)
{
    struct departure departure = depart();
    next_execveat()(folder, path, words, environment, flags);
    return come_back(&departure);
}

EXPORTED int execvpe(const char *name, char *const words[], char *const environment[])
{
    struct departure departure = depart();
    next_execvpe()(name, words, environment);
    return come_back(&departure);
}

EXPORTED int fexecve(int descriptor, char *const words[], char *const environment[])
{
    struct departure departure = depart();
    next_fexecve()(descriptor, words, environment);
    return come_back(&departure);
}

EXPORTED int execv(const char *path, char *const words[])
{
    return execve(path, words, environ);
}

EXPORTED int execvp(const char *name, char *const words[])
{
    return execvpe(name, words, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **words = alloca(count * sizeof *words);
    words[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(rest, char *);
    return exec(path, words, has_environment ? va_arg(rest, char **) : environ);
}

EXPORTED int execl(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, false);
    va_end(rest);
    return result;
}

EXPORTED int execle(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, true);
    va_end(rest);
    return result;
}

EXPORTED int execlp(const char *name, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execvpe, name, first, rest, false);
    va_end(rest);
    return result;
}
