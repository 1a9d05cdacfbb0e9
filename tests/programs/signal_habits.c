/* Uses the profiler's own signals in the way that its argument names, around 200 ms of work, and
 * checks that they behave as they do without one. */
#include "gauntlet.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>

static const int numbers[] = { SIGTRAP, SIGURG };
static volatile sig_atomic_t received;
static sigjmp_buf recovery;

PROFILED static void work(void)
{
    burn_ms(200);
}

static void count(int number)
{
    (void)number;
    received++;
}

static sigset_t both(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < 2; i++)
        sigaddset(&set, numbers[i]);
    return set;
}

static void own_handlers(void)
{
    for (size_t i = 0; i < 2; i++) {
        CHECK(signal(numbers[i], count) == SIG_DFL, "the first action is not the default");
        raise(numbers[i]);
    }
    work();
    CHECK(received == 2, "%d signals", (int)received);
    CHECK(signal(SIGTRAP, SIG_DFL) == count, "the handler was replaced");
}

static void blocked_then_opened(void)
{
    sigset_t set = both();
    sigset_t pending;
    work();
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (size_t i = 0; i < 2; i++) {
        signal(numbers[i], count);
        raise(numbers[i]);
    }
    sigpending(&pending);
    CHECK(received == 0 && sigismember(&pending, SIGTRAP) && sigismember(&pending, SIGURG),
          "not pending");
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    CHECK(received == 2, "%d signals", (int)received);
}

static void waited_for(void)
{
    sigset_t set = both();
    sigprocmask(SIG_BLOCK, &set, NULL);
    work();
    for (size_t i = 0; i < 2; i++) {
        int number;
        kill(getpid(), numbers[i]);
        CHECK(sigwait(&set, &number) == 0 && number == numbers[i], "another signal came");
    }
}

static void raw_system_calls(void)
{
    uint64_t default_action[4] = { 0 };
    uint64_t all = UINT64_MAX;
    for (int number = 1; number < 32; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof all);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    CHECK(syscall(SYS_rt_sigprocmask, -1, 8, NULL, sizeof all) == -1 && errno == EFAULT,
          "no EFAULT");
    work();
}

static void default_is_fatal(void)
{
    work();
    pid_t child = fork();
    if (child == 0) {
        raise(SIGURG);
        raise(SIGTRAP);
        _exit(0);
    }
    int status = wait_for(child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTRAP, "status %#x", status);
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void faults_on_purpose(void)
{
    volatile char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = { .sa_handler = recover };
    struct sigaction installed;
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGSEGV, NULL, &installed);
    CHECK(!sigismember(&installed.sa_mask, SIGTRAP) && !sigismember(&installed.sa_mask, SIGURG),
          "the mask grew");
    for (volatile int i = 0; i < 1000; i++) {
        if (!sigsetjmp(recovery, 1))
            *page = 1;
    }
    work();
}

static void work_on_signal(int number)
{
    (void)number;
    work();
}

static void handler_blocks_all(void)
{
    struct sigaction action = { .sa_handler = work_on_signal };
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
}

static void no_alternate_stack(void)
{
    stack_t present;
    sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &present);
    CHECK(present.ss_flags == SS_DISABLE, "there was an alternate stack");
    work();
}

static int work_and_return(void *unused)
{
    (void)unused;
    work();
    return -7;
}

static void c11_thread(void)
{
    thrd_t thread;
    int result;
    CHECK(thrd_create(&thread, work_and_return, NULL) == thrd_success, "no thread");
    CHECK(thrd_join(thread, &result) == thrd_success && result == -7, "the result was %d", result);
}

static void *work_and_report(void *unused)
{
    work();
    report_ok();
    return unused;
}

static void main_leaves_first(void)
{
    start_thread(work_and_report, NULL);
    pthread_exit(NULL);
}

#define HABIT(function)     \
    {                       \
#function, function \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {
        HABIT(own_handlers),       HABIT(blocked_then_opened), HABIT(waited_for),
        HABIT(raw_system_calls),   HABIT(default_is_fatal),    HABIT(faults_on_purpose),
        HABIT(handler_blocks_all), HABIT(no_alternate_stack),  HABIT(c11_thread),
        HABIT(main_leaves_first),
    };
    for (size_t i = 0; argc > 1 && i < sizeof habits / sizeof *habits; i++) {
        if (strcmp(argv[1], habits[i].name) == 0) {
            habits[i].run();
            return report_ok();
        }
    }
    return 2;
}
