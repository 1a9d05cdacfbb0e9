/* Wraps the creation of threads, so that each is sampled from its first instruction. */
#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "agent/guest/signal_mask.h"
#include "agent/runtime/labels.h"
#include "agent/runtime/thread.h"
#include "common/base/private_files.h"

/* glibc keeps a thread's descriptor, which pthread_self() gives, this near the top of its stack. */
enum { DESCRIPTOR_ROOM_BYTES = 4096 };

DEFINE_NEXT(pthread_create)

__attribute__((noinline)) static void begin_thread(struct thread *thread)
{
    uintptr_t descriptor = (uintptr_t)pthread_self();
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t low = descriptor + DESCRIPTOR_ROOM_BYTES - thread->birth.stack_bytes;
    if (low < here && here < descriptor) {
        thread->stack_low = low;
        thread->stack_high = descriptor;
    }
    thread_attach(thread);
    thread_await_end(thread);
    signal_mask_adopt(thread->birth.signal_mask);
    thread_visit();
}

static void *run_thread(void *state)
{
    struct thread *thread = state;
    /* An allocation hook inside libc's own start-up may have made the thread a state already. */
    if (current_thread) {
        current_thread->birth = thread->birth;
        thread_release(thread);
        thread = current_thread;
    }
    begin_thread(thread);
    return thread->birth.routine(thread->birth.argument);
}

static size_t stack_bytes(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    size_t size = 0;
    if (attributes) {
        pthread_attr_getstacksize(attributes, &size);
    } else if (pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &size);
        pthread_attr_destroy(&defaults);
    }
    return size;
}

/* A helper of the agent's may have had the last task that the program's limits allow. */
static int create_past_helpers(pthread_t *handle, const pthread_attr_t *attributes,
                               struct thread *thread)
{
    enum { MOST_TRIES = 32 };
    int failure = next_pthread_create()(handle, attributes, run_thread, thread);
    for (int tries = 1; failure == EAGAIN && tries < MOST_TRIES; tries++) {
        uint32_t helpers = private_files_wait_for_helpers();
        failure = next_pthread_create()(handle, attributes, run_thread, thread);
        if (helpers == private_files_helpers_started())
            break;
    }
    return failure;
}

EXPORTED int pthread_create(pthread_t *handle, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    struct thread *thread = thread_claim();
    if (!thread) {
        struct thread *creator = thread_enter();
        if (creator) {
            spool_count(session->spool, COUNTER_LOST_THREADS, 1);
            thread_leave(creator);
        }
        return next_pthread_create()(handle, attributes, routine, argument);
    }
    thread->birth.routine = routine;
    thread->birth.argument = argument;
    thread->birth.stack_bytes = stack_bytes(attributes);
    thread->birth.signal_mask = signal_mask_of_program();
    if (current_thread)
        labels_inherit(thread, current_thread);
    int failure = create_past_helpers(handle, attributes, thread);
    if (failure)
        thread_release(thread);
    return failure;
}

/* libc's own does not go through the wrapper. Both kinds of routine return in the same register,
 * and thrd_join() takes the low half. */
EXPORTED int thrd_create(thrd_t *handle, thrd_start_t routine, void *argument)
{
    int failure =
        pthread_create(handle, NULL, (void *(*)(void *))(void (*)(void))routine, argument);
    if (failure == 0)
        return thrd_success;
    return failure == ENOMEM ? thrd_nomem : thrd_error;
}
