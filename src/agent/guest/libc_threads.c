/* libc starts the threads of SIGEV_THREAD without calling the wrapper of pthread_create(), some of
 * them with all signals blocked. So the calls that ask for one are wrapped, and the thread joins
 * the session before it calls the program's function. Also wraps clone(). */
#include <aio.h>
#include <errno.h>
#include <mqueue.h>
#include <netdb.h>
#include <sched.h>
#include <stdarg.h>
#include <time.h>

#include "agent/guest/signal_mask.h"
#include "agent/runtime/signals.h"
#include "agent/runtime/thread.h"
#include "common/base/private_files.h"

typedef void notify_function(union sigval value);

DEFINE_NEXT(aio_error)
DEFINE_NEXT(aio_fsync)
DEFINE_NEXT(aio_read)
DEFINE_NEXT(aio_return)
DEFINE_NEXT(aio_write)
DEFINE_NEXT(clone)
DEFINE_NEXT(getaddrinfo_a)
DEFINE_NEXT_OF_VERSION(lio_listio, "GLIBC_2.34")
DEFINE_NEXT(mq_notify)
DEFINE_NEXT_OF_VERSION(timer_create, "GLIBC_2.34")

/* The value is the program's, and nothing tells when a request has had its last notification. So
 * each of the program's functions gets an entry point of its own, for good. */
#define EIGHT_SLOTS(ROW, high) \
    ROW(high, 0)               \
    ROW(high, 1) ROW(high, 2) ROW(high, 3) ROW(high, 4) ROW(high, 5) ROW(high, 6) ROW(high, 7)
#define EACH_SLOT(ROW) \
    EIGHT_SLOTS(ROW, 0) EIGHT_SLOTS(ROW, 1) EIGHT_SLOTS(ROW, 2) EIGHT_SLOTS(ROW, 3)
enum { SLOT_COUNT = 32 };

static _Atomic(notify_function *) program_functions[SLOT_COUNT];

__attribute__((noinline)) static void join_and_notify(union sigval value, size_t slot)
{
    int saved_errno = errno;
    if (signals_number() && thread_self()) {
        signal_mask_adopt(signal_mask_of_program());
        thread_visit();
    }
    errno = saved_errno;
    program_functions[slot](value);
}

#define DEFINE_ENTRY(high, low)                        \
    static void notify_##high##low(union sigval value) \
    {                                                  \
        join_and_notify(value, (high)*8 + (low));      \
    }
EACH_SLOT(DEFINE_ENTRY)

#define NAME_ENTRY(high, low) notify_##high##low,
static notify_function *const entries[SLOT_COUNT] = { EACH_SLOT(NAME_ENTRY) };

/* Without a free slot, the thread's time is [unsampled]. */
static void redirect(struct sigevent *event)
{
    if (event->sigev_notify != SIGEV_THREAD || !event->sigev_notify_function)
        return;
    notify_function *function = event->sigev_notify_function;
    for (size_t slot = 0; slot < SLOT_COUNT && function != entries[slot]; slot++) {
        notify_function *known = NULL;
        if (atomic_compare_exchange_strong(&program_functions[slot], &known, function) ||
            known == function) {
            event->sigev_notify_function = entries[slot];
            return;
        }
    }
}

static struct sigevent *redirect_copy(const struct sigevent *event, struct sigevent *copy)
{
    if (!event || event->sigev_notify != SIGEV_THREAD)
        return (struct sigevent *)event;
    *copy = *event;
    redirect(copy);
    return copy;
}

EXPORTED int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    struct sigevent copy;
    return next_timer_create()(clock, redirect_copy(event, &copy), timer);
}

EXPORTED int mq_notify(mqd_t queue, const struct sigevent *event)
{
    struct sigevent copy;
    return next_mq_notify()(queue, redirect_copy(event, &copy));
}

EXPORTED int getaddrinfo_a(int mode, struct gaicb *list[], int count, struct sigevent *event)
{
    struct sigevent copy;
    return next_getaddrinfo_a()(mode, list, count,
                                mode == GAI_NOWAIT ? redirect_copy(event, &copy) : event);
}

/* libc reads a request's event from the program's control block when the request is done, so that
 * is where it has to change. The block is libc's until the program has asked for the outcome. Only
 * then is it changed back: by the time of the notification, it may have been freed. */
static void restore(const struct aiocb *request)
{
    notify_function **field = (notify_function **)&request->aio_sigevent.sigev_notify_function;
    notify_function *entry = *field;
    for (size_t slot = 0; slot < SLOT_COUNT && program_functions[slot]; slot++) {
        if (entry == entries[slot])
            *field = program_functions[slot];
    }
}

static int restore_if_refused(const struct aiocb *request, int result)
{
    if (result != 0)
        restore(request);
    return result;
}

EXPORTED int aio_read(struct aiocb *request)
{
    redirect(&request->aio_sigevent);
    return restore_if_refused(request, next_aio_read()(request));
}

EXPORTED int aio_write(struct aiocb *request)
{
    redirect(&request->aio_sigevent);
    return restore_if_refused(request, next_aio_write()(request));
}

EXPORTED int aio_fsync(int operation, struct aiocb *request)
{
    redirect(&request->aio_sigevent);
    return restore_if_refused(request, next_aio_fsync()(operation, request));
}

EXPORTED int aio_error(const struct aiocb *request)
{
    int status = next_aio_error()(request);
    if (status != EINPROGRESS)
        restore(request);
    return status;
}

EXPORTED ssize_t aio_return(struct aiocb *request)
{
    restore(request);
    return next_aio_return()(request);
}

EXPORTED int lio_listio(int mode, struct aiocb *const list[], int count, struct sigevent *event)
{
    for (int i = 0; i < count; i++) {
        if (list[i] && list[i]->aio_lio_opcode != LIO_NOP)
            redirect(&list[i]->aio_sigevent);
    }
    struct sigevent copy;
    return next_lio_listio()(mode, list, count,
                             mode == LIO_NOWAIT ? redirect_copy(event, &copy) : event);
}

/* The same functions, on a 64-bit system. */
EXPORTED int aio_read64(struct aiocb64 *request)
{
    return aio_read((struct aiocb *)request);
}

EXPORTED int aio_write64(struct aiocb64 *request)
{
    return aio_write((struct aiocb *)request);
}

EXPORTED int aio_fsync64(int operation, struct aiocb64 *request)
{
    return aio_fsync(operation, (struct aiocb *)request);
}

EXPORTED int aio_error64(const struct aiocb64 *request)
{
    return aio_error((const struct aiocb *)request);
}

EXPORTED ssize_t aio_return64(struct aiocb64 *request)
{
    return aio_return((struct aiocb *)request);
}

EXPORTED int lio_listio64(int mode, struct aiocb64 *const list[], int count, struct sigevent *event)
{
    return lio_listio(mode, (struct aiocb *const *)list, count, event);
}

EXPORTED int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *storage = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);
    if ((flags & (CLONE_FILES | CLONE_THREAD)) == CLONE_FILES)
        private_files_note_sharing();
    return next_clone()(function, stack, flags, argument, parent_tid, storage, child_tid);
}
