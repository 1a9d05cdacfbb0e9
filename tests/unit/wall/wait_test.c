/* Real threads block in each of glibc's ways, and are classified by what /proc says of them. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/wall/wait.h"
#include "support/unit.h"

/* A futex is read as if a mutex followed it, which may reach past its object. */
static bool read_anywhere(struct stack_window *window, uintptr_t address, void *into, size_t size)
{
    (void)window;
    struct iovec ends[] = { { into, size }, { (void *)address, size } };
    return syscall(SYS_process_vm_readv, getpid(), &ends[0], 1, &ends[1], 1, 0) == (long)size;
}

static struct stack_window memory = { .read_outside = read_anywhere };

static pthread_mutex_t mutex;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static bool is_signalled;

static struct {
    pthread_t thread;
    void (*body)(void);
    _Atomic pid_t tid;
} waiter;

static void *run_waiter(void *unused)
{
    waiter.tid = gettid();
    waiter.body();
    return unused;
}

/* Under an emulator /proc shows the emulator's own calls, so the tests are left out there. */
static bool shows_own_calls(void)
{
    char line[256] = "";
    int descriptor = open("/proc/thread-self/syscall", O_RDONLY);
    bool is_read = descriptor >= 0 && read(descriptor, line, sizeof line - 1) > 0;
    close(descriptor);
    struct blocked_call call;
    return is_read && blocked_call_parse(line, &call) == SEEN_BLOCKED &&
           (uintptr_t)__builtin_frame_address(0) - call.sp < 64 * 1024;
}

/* Starts a thread, and gives its wait once it sleeps on a futex inside `object`. */
static struct wait wait_of(void (*body)(void), const void *object, size_t size)
{
    waiter.body = body;
    waiter.tid = 0;
    assert_int_equal(pthread_create(&waiter.thread, NULL, run_waiter, NULL), 0);
    for (struct blocked_call call;; usleep(200)) {
        char line[256];
        snprintf(line, sizeof line, "/proc/self/task/%d/syscall", waiter.tid);
        int descriptor = open(line, O_RDONLY);
        ssize_t length = read(descriptor, line, sizeof line - 1);
        close(descriptor);
        line[GREATER(length, 0)] = '\0';
        if (blocked_call_parse(line, &call) == SEEN_BLOCKED &&
            call.futex - (uintptr_t)object < size) {
            blocked_call_classify(&call, &memory);
            return blocked_call_wait(&call, &memory);
        }
    }
}

static void assert_held_by_caller(struct wait wait)
{
    assert_int_equal(wait.kind, WAIT_LOCK);
    assert_int_equal(wait.holder_tid, gettid());
}

static void lock_mutex(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static void lock_mutex_with_timeout(void)
{
    pthread_mutex_timedlock(&mutex, &(struct timespec){ time(NULL) + 3600 });
    pthread_mutex_unlock(&mutex);
}

TEST(each_kind_of_mutex_names_its_holder)
{
    if (!shows_own_calls())
        skip();
    enum { PLAIN, RECURSIVE, ROBUST, INHERITING, SHARED, KINDS };
    for (int i = 0; i < 2 * KINDS; i++) {
        int kind = i / 2;
        pthread_mutexattr_t attributes;
        pthread_mutexattr_init(&attributes);
        pthread_mutexattr_settype(&attributes, kind == RECURSIVE ? PTHREAD_MUTEX_RECURSIVE : 0);
        pthread_mutexattr_setrobust(&attributes, kind == ROBUST ? PTHREAD_MUTEX_ROBUST : 0);
        pthread_mutexattr_setprotocol(&attributes, kind == INHERITING ? PTHREAD_PRIO_INHERIT : 0);
        pthread_mutexattr_setpshared(&attributes, kind == SHARED ? PTHREAD_PROCESS_SHARED : 0);
        assert_int_equal(pthread_mutex_init(&mutex, &attributes), 0);
        pthread_mutex_lock(&mutex);
        assert_false(mutex_is_contended_under(&memory, (uintptr_t)&mutex, gettid()));
        assert_held_by_caller(
            wait_of(i % 2 ? lock_mutex_with_timeout : lock_mutex, &mutex, sizeof mutex));
        assert_true(mutex_is_contended_under(&memory, (uintptr_t)&mutex, gettid()));
        pthread_mutex_unlock(&mutex);
        pthread_join(waiter.thread, NULL);
        pthread_mutex_destroy(&mutex);
    }
}

static void lock_to_read(void)
{
    pthread_rwlock_rdlock(&shared);
    pthread_rwlock_unlock(&shared);
}

static void lock_to_write(void)
{
    pthread_rwlock_wrlock(&shared);
    pthread_rwlock_unlock(&shared);
}

TEST(a_read_write_lock_names_its_writer)
{
    if (!shows_own_calls())
        skip();
    for (int i = 0; i < 2; i++) {
        pthread_rwlock_wrlock(&shared);
        assert_held_by_caller(wait_of(i ? lock_to_write : lock_to_read, &shared, sizeof shared));
        pthread_rwlock_unlock(&shared);
        pthread_join(waiter.thread, NULL);
    }
}

static void await_condition(void)
{
    pthread_mutex_lock(&mutex);
    while (!is_signalled)
        pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
}

static void await_semaphore(void)
{
    sem_wait(&semaphore);
}

/* A condition's futex may count, and so pass through the value of a contended mutex. */
TEST(conditions_and_semaphores_are_no_locks)
{
    if (!shows_own_calls())
        skip();
    pthread_mutex_init(&mutex, NULL);
    sem_init(&semaphore, 0, 0);
    for (int i = 0; i < 6; i++) {
        is_signalled = false;
        assert_int_equal(wait_of(await_condition, &condition, sizeof condition).kind, WAIT_PARKED);
        pthread_mutex_lock(&mutex);
        is_signalled = true;
        pthread_cond_signal(&condition);
        pthread_mutex_unlock(&mutex);
        pthread_join(waiter.thread, NULL);
        assert_int_equal(wait_of(await_semaphore, &semaphore, sizeof semaphore).kind, WAIT_PARKED);
        sem_post(&semaphore);
        pthread_join(waiter.thread, NULL);
    }
}

TEST(lines_without_a_call_are_told_apart)
{
    struct blocked_call call;
    assert_int_equal(blocked_call_parse("running\n", &call), SEEN_RUNNING);
    assert_int_equal(blocked_call_parse("", &call), SEEN_NOTHING);
    assert_int_equal(blocked_call_parse("-1 0x0 0x0\n", &call), SEEN_NOTHING);
    assert_int_equal(blocked_call_parse("-1 0x7ffe10 0x4011af\n", &call), SEEN_BLOCKED);
    assert_int_equal(call.kind, WAIT_OTHER);
    assert_int_equal(call.sp, 0x7ffe10);
    assert_int_equal(call.pc, 0x4011af);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_mutex_names_its_holder),
        cmocka_unit_test(a_read_write_lock_names_its_writer),
        cmocka_unit_test(conditions_and_semaphores_are_no_locks),
        cmocka_unit_test(lines_without_a_call_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
