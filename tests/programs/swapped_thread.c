/* While its parent is stopped, a thread of the kernel's ends and one of the program's begins, so
 * their number stays the same. The new one sleeps for 300 ms in sleep_in_newcomer. */
#include "gauntlet.h"

#include <linux/io_uring.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static void await_thread_count(nlink_t count)
{
    enum { OTHER_LINKS = 2 };
    struct stat status;
    while (stat("/proc/self/task", &status) == 0 && status.st_nlink != OTHER_LINKS + count)
        usleep(1000);
}

PROFILED static void *sleep_in_newcomer(void *has_started)
{
    pthread_barrier_wait(has_started);
    usleep(300 * 1000);
    return NULL;
}

int main(void)
{
    struct io_uring_params parameters = { .flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1 };
    int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);
    if (ring < 0) {
        puts("no io_uring");
        return 0;
    }
    usleep(100 * 1000);
    CHECK(kill(getppid(), SIGSTOP) == 0, "kill: %s", strerror(errno));
    close(ring);
    await_thread_count(1);
    pthread_barrier_t has_started;
    pthread_barrier_init(&has_started, NULL, 2);
    pthread_t newcomer = start_thread(sleep_in_newcomer, &has_started);
    pthread_barrier_wait(&has_started);
    await_thread_count(2);
    CHECK(kill(getppid(), SIGCONT) == 0, "kill: %s", strerror(errno));
    pthread_join(newcomer, NULL);
    return report_ok();
}
