/* Uses the profiler's own signals in the way that its argument names, around 200 ms of work, and
 * checks that they behave as they do without one. */
#include "gauntlet.h"

#include <setjmp.h>
#include <stdbool.h>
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

static void block_all(int unused)
{
    (void)unused;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

static void check_blocked(bool is_blocked)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (size_t i = 0; i < 2; i++)
        CHECK(sigismember(&mask, numbers[i]) == is_blocked, "signal %d is %s", numbers[i],
              is_blocked ? "open" : "blocked");
}

/* The kernel and libc put masks back without a call that could be wrapped. */
static void mask_is_put_back(void)
{
    signal(SIGUSR1, block_all);
    raise(SIGUSR1);
    check_blocked(false);
    if (!sigsetjmp(recovery, 1)) {
        block_all(0);
        siglongjmp(recovery, 1);
    }
    check_blocked(false);
    own_handlers();
}

static void *check_thread(void *unused)
{
    check_blocked(true);
    return unused;
}

/* Every signal can be blocked and opened apart from every other. */
static void masks_are_exact(void)
{
    uint64_t expected = 0;
    uint64_t random = 1;
    for (int i = 0; i < 5000; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        uint64_t given =
            random >> 33 & ~(1U << (SIGKILL - 1) | 1U << (SIGSTOP - 1)) & ~(1U << (SIGTERM - 1));
        int how = (const int[]){ SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK }[(random >> 20) % 3];
        sigset_t set = { { given } };
        sigset_t old;
        sigprocmask(how, &set, &old);
        CHECK(old.__val[0] == expected, "the mask is %#lx, not %#lx", old.__val[0], expected);
        expected = how == SIG_SETMASK ? given
                   : how == SIG_BLOCK ? expected | given
                                      : expected & ~given;
    }
    sigset_t set = both();
    sigprocmask(SIG_SETMASK, &set, NULL);
    pthread_join(start_thread(check_thread, NULL), NULL);
    work();
}

static void raise_both(int unused)
{
    (void)unused;
    for (size_t i = 0; i < 2; i++)
        raise(numbers[i]);
    CHECK(received == 0, "a signal came through a handler's mask");
}

static void handler_holds_them_back(void)
{
    for (size_t i = 0; i < 2; i++)
        signal(numbers[i], count);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = raise_both, .sa_mask = both() }, NULL);
    raise(SIGUSR1);
    CHECK(received == 2, "%d signals", (int)received);
    work();
}

static void works_after_waiting(void)
{
    sigset_t set = both();
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (size_t i = 0; i < 2; i++) {
        int number;
        raise(numbers[i]);
        sigwait(&set, &number);
    }
    work();
}

static void count_own(int number, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(info->si_code == SI_TKILL && info->si_pid == getpid(), "signal %d has another sender",
          number);
    received++;
}

/* One in some hundreds meets a sample on its way. */
static void none_is_lost_while_blocked(void)
{
    sigset_t set = both();
    for (size_t i = 0; i < 2; i++)
        sigaction(numbers[i],
                  &(struct sigaction){ .sa_sigaction = count_own, .sa_flags = SA_SIGINFO }, NULL);
    for (int round = 0; round < 10000; round++) {
        int number = numbers[round % 2];
        siginfo_t info;
        sigprocmask(SIG_BLOCK, &set, NULL);
        raise(number);
        CHECK(sigtimedwait(&set, &info, &(struct timespec){ 0 }) == number &&
                  info.si_code == SI_USER && info.si_pid == getpid(),
              "signal %d did not wait", number);
        raise(number);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        CHECK(received == round + 1, "%d signals for %d", (int)received, round + 1);
    }
    work();
}

static void raise_again(int number)
{
    burn_ms(10);
    sigaction(number, &(struct sigaction){ .sa_handler = count }, NULL);
    raise(number);
}

/* As a crash handler does. */
static void handler_raises_again(void)
{
    for (size_t i = 0; i < 2; i++) {
        sigaction(numbers[i], &(struct sigaction){ .sa_handler = raise_again }, NULL);
        raise(numbers[i]);
    }
    CHECK(received == 2, "%d signals", (int)received);
    work();
}

static void ignoring_discards(void)
{
    sigset_t set = both();
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (size_t i = 0; i < 2; i++) {
        raise(numbers[i]);
        kill(getpid(), numbers[i]);
        signal(numbers[i], SIG_IGN);
        signal(numbers[i], count);
    }
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGURG);
    signal(SIGURG, SIG_DFL);
    signal(SIGURG, count);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    work();
    CHECK(received == 0, "%d signals", (int)received);
}

PROFILED static void after_raising(void)
{
    burn_ms(4);
}

PROFILED static void before_raising(void)
{
    burn_ms(4);
}

static void raises_in_rhythm(void)
{
    sigset_t set = both();
    signal(SIGTRAP, count);
    for (int round = 0; round < 150; round++) {
        before_raising();
        sigprocmask(SIG_BLOCK, &set, NULL);
        raise(SIGTRAP);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        after_raising();
    }
}

static void interrupts_reads(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0, "no pipe");
    alarm(20);
    for (size_t i = 0; i < 2; i++) {
        timer_t timer;
        char byte;
        sigaction(numbers[i], &(struct sigaction){ .sa_handler = count }, NULL);
        timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = numbers[i] }, &timer);
        timer_settime(timer, 0, &(struct itimerspec){ { 0, 5000000 }, { 0, 5000000 } }, NULL);
        CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR, "no EINTR");
        timer_delete(timer);
    }
    work();
}

/* With no environment, the next image has no agent. */
static void become(const char *habit)
{
    execle("/proc/self/exe", "habits", habit, NULL, (char *[]){ NULL });
    CHECK(0, "exec: %s", strerror(errno));
}

static void open_all(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void restart(int unused)
{
    (void)unused;
    burn_ms(10);
    become("open_all");
}

static void crash_handler_restarts(void)
{
    work();
    sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = restart }, NULL);
    raise(SIGSEGV);
}

static void check_inheritance(void)
{
    check_blocked(true);
    for (size_t i = 0; i < 2; i++)
        CHECK(signal(numbers[i], SIG_DFL) == SIG_IGN, "signal %d is not ignored", numbers[i]);
    open_all();
}

static void exec_inherits(void)
{
    sigset_t set = both();
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (size_t i = 0; i < 2; i++)
        signal(numbers[i], SIG_IGN);
    CHECK(execlp("/no/such/program", "none", NULL) == -1 && errno == ENOENT, "errno is %d", errno);
    work();
    become("check_inheritance");
}

/* MINSIGSTKSZ was 2,048 for decades, and a signal's frame has outgrown that. */
static void tiny_alternate_stack(void)
{
    char *pages = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_t tiny = { .ss_sp = pages + (1 << 19), .ss_size = 2048 };
    stack_t present;
    mprotect(tiny.ss_sp, tiny.ss_size, PROT_READ | PROT_WRITE);
    bool is_accepted = sigaltstack(&tiny, NULL) == 0;
    work();
    sigaltstack(NULL, &present);
    CHECK(!is_accepted || (present.ss_sp == tiny.ss_sp && present.ss_size == tiny.ss_size),
          "the alternate stack was replaced");
}

/* Without a profiler that is harmless until a handler needs it. */
static void unmaps_alternate_stack(void)
{
    stack_t stack = { .ss_size = 1 << 16 };
    stack.ss_sp =
        mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&stack, NULL);
    munmap(stack.ss_sp, stack.ss_size);
    work();
}

static char alternate[1 << 16];

static void check_stack(int number)
{
    stack_t present;
    sigaltstack(NULL, &present);
    CHECK(present.ss_sp == alternate && present.ss_flags == SS_ONSTACK &&
              (uintptr_t)&present - (uintptr_t)alternate < sizeof alternate,
          "signal %d is not handled on the alternate stack", number);
    if (number == SIGUSR1)
        raise(SIGURG);
    burn_us(200);
    if (++received % 7 == 0)
        siglongjmp(recovery, 1);
}

/* The handlers nest, and now and then jump out. */
static void handlers_on_alternate_stack(void)
{
    struct sigaction action = { .sa_handler = check_stack, .sa_flags = SA_ONSTACK };
    static const int raised[] = { SIGUSR1, SIGTRAP, SIGSEGV };
    sigaction(SIGURG, &action, NULL);
    for (size_t i = 0; i < 3; i++)
        sigaction(raised[i], &action, NULL);
    for (volatile int i = 0; i < 300; i++) {
        if (i % 10 == 0)
            sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL);
        if (!sigsetjmp(recovery, 1))
            raise(raised[i % 3]);
    }
    sigaction(SIGSEGV, NULL, &action);
    CHECK(action.sa_handler == check_stack && signal(SIGUSR1, SIG_DFL) == check_stack,
          "the handler was replaced");
    work();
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
        HABIT(own_handlers),
        HABIT(blocked_then_opened),
        HABIT(waited_for),
        HABIT(raw_system_calls),
        HABIT(default_is_fatal),
        HABIT(faults_on_purpose),
        HABIT(handler_blocks_all),
        HABIT(no_alternate_stack),
        HABIT(c11_thread),
        HABIT(main_leaves_first),
        HABIT(mask_is_put_back),
        HABIT(masks_are_exact),
        HABIT(handler_holds_them_back),
        HABIT(works_after_waiting),
        HABIT(none_is_lost_while_blocked),
        HABIT(handler_raises_again),
        HABIT(ignoring_discards),
        HABIT(interrupts_reads),
        HABIT(crash_handler_restarts),
        HABIT(exec_inherits),
        HABIT(tiny_alternate_stack),
        HABIT(unmaps_alternate_stack),
        HABIT(handlers_on_alternate_stack),
        { "raises_in_rhythm", raises_in_rhythm },
        { "open_all", open_all },
        { "check_inheritance", check_inheritance },
    };
    for (size_t i = 0; argc > 1 && i < sizeof habits / sizeof *habits; i++) {
        if (strcmp(argv[1], habits[i].name) == 0) {
            habits[i].run();
            return report_ok();
        }
    }
    return 2;
}
