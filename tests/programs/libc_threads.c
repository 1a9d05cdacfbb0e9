/* Works on threads that the program does not start with pthread_create(): 100 ms and 1 MiB in each
 * of the functions named on_*, and 100 ms in a raw clone. Prints ok. */
#include <aio.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <netdb.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <threads.h>

#include "gauntlet.h"

static sem_t done;
static void *volatile kept;

#define DEFINE_CALLBACK(name)                     \
    PROFILED static void name(union sigval value) \
    {                                             \
        burn_ms(100);                             \
        kept = malloc(1 << 20);                   \
        sem_post(value.sival_ptr);                \
    }
DEFINE_CALLBACK(on_timer)
DEFINE_CALLBACK(on_read)
DEFINE_CALLBACK(on_list)
DEFINE_CALLBACK(on_address)
DEFINE_CALLBACK(on_c11_thread)

static struct sigevent calling(void (*function)(union sigval))
{
    return (struct sigevent){ .sigev_notify = SIGEV_THREAD,
                              .sigev_notify_function = function,
                              .sigev_value.sival_ptr = &done };
}

static int run_c11_thread(void *unused)
{
    (void)unused;
    on_c11_thread((union sigval){ .sival_ptr = &done });
    return 0;
}

static void notifies(void)
{
    timer_t timer;
    struct sigevent event = calling(on_timer);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "%s", strerror(errno));
    timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000 }, NULL);
    sem_wait(&done);

    char byte;
    struct aiocb request = { .aio_fildes = open("/dev/zero", O_RDONLY),
                             .aio_buf = &byte,
                             .aio_nbytes = 1,
                             .aio_lio_opcode = LIO_READ,
                             .aio_sigevent = calling(on_read) };
    CHECK(aio_read(&request) == 0, "%s", strerror(errno));
    sem_wait(&done);

    request.aio_sigevent.sigev_notify = SIGEV_NONE;
    event = calling(on_list);
    CHECK(lio_listio(LIO_NOWAIT, (struct aiocb *[]){ &request }, 1, &event) == 0, "%s",
          strerror(errno));
    sem_wait(&done);

    struct gaicb look_up = { .ar_name = "127.0.0.1",
                             .ar_request = &(struct addrinfo){ .ai_flags = AI_NUMERICHOST,
                                                               .ai_family = AF_INET } };
    event = calling(on_address);
    CHECK(getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){ &look_up }, 1, &event) == 0, "refused");
    sem_wait(&done);

    thrd_t thread;
    CHECK(thrd_create(&thread, run_c11_thread, NULL) == thrd_success, "refused");
    thrd_join(thread, NULL);
}

__attribute__((no_instrument_function)) static int run_clone(void *unused)
{
    (void)unused;
    burn_ms(100);
    return 0;
}

static void clones(void)
{
    static _Alignas(16) char stack[64 * 1024];
    static volatile pid_t tid;
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    CHECK(clone(run_clone, stack + sizeof stack, flags, NULL, &tid, NULL, &tid) > 0, "%s",
          strerror(errno));
    for (pid_t seen; (seen = tid);)
        syscall(SYS_futex, &tid, FUTEX_WAIT, seen, NULL);
}

/* libc's worker does all of it. */
static void reads(void)
{
    static char buffer[4 << 20];
    struct aiocb request = { .aio_fildes = open("/dev/urandom", O_RDONLY),
                             .aio_buf = buffer,
                             .aio_nbytes = sizeof buffer,
                             .aio_sigevent.sigev_notify = SIGEV_NONE };
    while (clock() < CLOCKS_PER_SEC / 5) {
        CHECK(aio_read(&request) == 0, "%s", strerror(errno));
        aio_suspend((const struct aiocb *[]){ &request }, 1, NULL);
    }
}

int main(int argc, char **argv)
{
    sem_init(&done, 0, 0);
    if (argc < 2)
        notifies();
    else if (strcmp(argv[1], "clones") == 0)
        clones();
    else
        reads();
    return report_ok();
}
