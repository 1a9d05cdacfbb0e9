/* Uses functions that the agent wraps in ways that show any difference from libc's own. Each case
 * prints ok. */
#include <aio.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <mqueue.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "gauntlet.h"

static sem_t done;
static const char *argument;

static void post(union sigval unused)
{
    (void)unused;
    sem_post(&done);
}

static void await_post(const char *what)
{
    struct timespec deadline = { .tv_sec = time(NULL) + 20 };
    CHECK(sem_timedwait(&done, &deadline) == 0, "waited in vain for %s", what);
}

static struct aiocb reading_a_byte(void)
{
    static char byte;
    return (struct aiocb){ .aio_fildes = open("/dev/zero", O_RDONLY),
                           .aio_lio_opcode = LIO_READ,
                           .aio_buf = &byte,
                           .aio_nbytes = 1,
                           .aio_sigevent = { .sigev_notify = SIGEV_THREAD,
                                             .sigev_notify_function = post } };
}

static void check_unchanged(const struct aiocb *request, const char *when)
{
    CHECK(request->aio_sigevent.sigev_notify_function == post, "the aiocb has changed %s", when);
}

static void keeps_control_blocks(void)
{
    struct aiocb request = reading_a_byte();
    CHECK(aio_read(&request) == 0, "%s", strerror(errno));
    await_post("aio_read");
    CHECK(aio_error(&request) == 0, "failed");
    check_unchanged(&request, "after aio_error");

    CHECK(lio_listio(LIO_NOWAIT, (struct aiocb *[]){ &request }, 1, NULL) == 0, "refused");
    await_post("lio_listio");
    CHECK(aio_return(&request) == 1, "failed");
    check_unchanged(&request, "after aio_return");

    CHECK(aio_fsync(-1, &request) == -1 && errno == EINVAL, "accepted");
    check_unchanged(&request, "after a refusal");
}

static void runs_timers(void)
{
    timer_t timer;
    memset(&timer, 0x7f, sizeof timer);
    struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = post };
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "%s", strerror(errno));
    CHECK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL) == 0, "%s",
          strerror(errno));
    await_post("the timer");
}

static void *call_each_once(void *unused)
{
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_notify = SIGEV_NONE }, &timer);
    mq_notify(-1, NULL);
    aio_fsync(-1, &(struct aiocb){ 0 });
    lio_listio(-1, (struct aiocb *[]){ NULL }, 1, NULL);
    getaddrinfo_a(-1, (struct gaicb *[]){ NULL }, 1, NULL);
    mlockall(0);
    sem_post(&done);
    return unused;
}

static void await_other_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, call_each_once, NULL);
    await_post("a thread that needs the loader's lock");
    pthread_join(thread, NULL);
}

static void *open_library(void (*at_unloading)(void))
{
    void *library = dlopen(argument, RTLD_NOW);
    CHECK(library, "%s", dlerror());
    *(void (**)(void))dlsym(library, "at_unloading") = at_unloading;
    return library;
}

static void waits_inside_the_loader(void)
{
    dlclose(open_library(await_other_thread));
}

static void keeps_the_loaders_error(void)
{
    CHECK(!dlopen("/no/such/library.so", RTLD_NOW), "found");
    await_other_thread();
    call_each_once(NULL);
    CHECK(dlerror(), "the error is gone");
}

static atomic_bool are_threads_over;

static void *do_nothing(void *unused)
{
    return unused;
}

static void *start_threads(void *unused)
{
    for (int i = 0; i < 1500; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, do_nothing, NULL);
        pthread_join(thread, NULL);
    }
    are_threads_over = true;
    return unused;
}

static void closes_beside_new_threads(void)
{
    pthread_t starter;
    pthread_create(&starter, NULL, start_threads, NULL);
    for (unsigned round = 0; !are_threads_over; round++) {
        int file = open("lock", O_RDONLY | O_CREAT, 0600);
        CHECK(flock(file, LOCK_EX | LOCK_NB) == 0, "a closed file still has its lock");
        if (round % 3 == 0)
            close(file);
        else if (round % 3 == 1)
            (void)fclose(fdopen(file, "r"));
        else
            syscall(SYS_close, file);
    }
    pthread_join(starter, NULL);
}

/* A change of user starts the agent's thread for wall time anew. */
static void closes_after_a_change_of_user(void)
{
    for (int round = 0; round < 50; round++) {
        int file = open("lock", O_RDONLY | O_CREAT, 0600);
        CHECK(flock(file, LOCK_EX | LOCK_NB) == 0, "a closed file still has its lock");
        CHECK(seteuid(geteuid()) == 0, "%s", strerror(errno));
        close(file);
    }
}

enum { STACK_BYTES = 256 * 1024 };

static sigjmp_buf in_handler;
static sigjmp_buf in_main;

static void raise_on_stack(void (*handler)(int), void *stack)
{
    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES }, NULL);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK }, NULL);
    raise(SIGUSR1);
}

static void start_coroutine(int number)
{
    volatile int locals[16];
    for (size_t i = 0; i < 16; i++)
        locals[i] = number;
    if (!sigsetjmp(in_handler, 0))
        return;
    for (size_t i = 0; i < 16; i++)
        CHECK(locals[i] == SIGUSR1, "the handler's frame was overwritten");
    siglongjmp(in_main, 1);
}

/* As GNU Pth and QEMU do: the frame of a handler that has returned becomes a coroutine's first. */
static void makes_a_coroutine(void)
{
    raise_on_stack(start_coroutine, malloc(STACK_BYTES));
    sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
    if (!sigsetjmp(in_main, 0))
        siglongjmp(in_handler, 1);
}

static void jump_out(int number)
{
    siglongjmp(in_main, number);
}

static void reuses_its_signal_stack(void)
{
    static char stack[STACK_BYTES];
    if (!sigsetjmp(in_main, 1))
        raise_on_stack(jump_out, stack);
    burn_ms(50);
    memset(stack, 1, sizeof stack);
    burn_ms(30);
    for (size_t i = 0; i < sizeof stack; i++)
        CHECK(((volatile char *)stack)[i] == 1, "the stack was written to");
}

int main(int argc, char **argv)
{
#define CASE(function)      \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = { CASE(keeps_control_blocks),      CASE(runs_timers),
                  CASE(waits_inside_the_loader),   CASE(keeps_the_loaders_error),
                  CASE(makes_a_coroutine),         CASE(reuses_its_signal_stack),
                  CASE(closes_beside_new_threads), CASE(closes_after_a_change_of_user) };
    sem_init(&done, 0, 0);
    argument = argc > 2 ? argv[2] : NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return report_ok();
        }
    }
    return 2;
}
