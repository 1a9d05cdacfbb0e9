/* Does what its argument names, which is harmless without a profiler. */
#include "gauntlet.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

static char **arguments;

PROFILED static void *work(void *unused)
{
    burn_ms(100);
    return unused;
}

/* Needs no system call. */
PROFILED static void count_high(void)
{
    for (volatile int i = 0; i < 50000000; i++)
        continue;
}

static void forbid(int number, uint32_t action)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { .len = sizeof rules / sizeof *rules, .filter = rules };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "%s", strerror(errno));
    /* As libseccomp asks what the kernel can do. */
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1 &&
              syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1,
          "a bad filter was taken");
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0, "%s", strerror(errno));
}

static void only_work(void)
{
    work(NULL);
}

/* 300 ms: in a thread, a child, and another image. */
static void work_everywhere(void)
{
    pthread_join(start_thread(work, NULL), NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(work(NULL) != NULL);
    CHECK(wait_for(child) == 0, "the child died");
    execl(arguments[0], arguments[0], "only_work", NULL);
    CHECK(0, "exec: %s", strerror(errno));
}

static void forbids_reboot(void)
{
    forbid(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    work_everywhere();
}

static void forbids_perf(void)
{
    forbid(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
    work_everywhere();
}

static void forbids_timers(void)
{
    work(NULL);
    forbid(SYS_timer_create, SECCOMP_RET_TRAP);
    work_everywhere();
}

static void forbids_all(void)
{
    work(NULL);
    pid_t child = fork();
    if (child == 0) {
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0, "%s", strerror(errno));
        count_high();
        syscall(SYS_exit, 0);
    }
    CHECK(wait_for(child) == 0, "the child died");
}

PROFILED static void use_kernel(void)
{
    for (int64_t end = thread_cpu_us() + 60000; thread_cpu_us() < end;)
        continue;
}

/* Reading the thread's clock can end its turn. Done often on a busy machine, that keeps every turn
 * between two ticks, and ticks are all that tell a blocked signal from the kernel. */
static void work_across_ticks(void)
{
    for (int64_t end = thread_cpu_us() + 195000; thread_cpu_us() < end;) {
        uint64_t state = 1;
        for (int i = 0; i < 10000000; i++) {
            state = state * 6364136223846793005u + 1;
            __asm__ volatile("" : "+r"(state));
        }
    }
}

/* swapcontext() sets the mask without a call that could be wrapped. */
static void blocks_unseen(void)
{
    static char stack[1 << 16];
    static ucontext_t caller;
    static ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    callee.uc_link = &caller;
    sigfillset(&callee.uc_sigmask);
    makecontext(&callee, work_across_ticks, 0);
    swapcontext(&caller, &callee);
    use_kernel();
}

/* It takes no samples, and so gives the processor up only at ticks. */
static pid_t start_rival(void)
{
    pid_t rival = fork();
    CHECK(rival >= 0, "fork: %s", strerror(errno));
    if (rival > 0)
        return rival;
    uint64_t all_signals = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all_signals, NULL, sizeof all_signals);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        count_high();
}

/* Prints the share of its CPU time that ITIMER_PROF, which only ticks advance, has seen. */
static void shares_a_processor(void)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    CHECK(sched_setaffinity(0, sizeof here, &here) == 0, "affinity: %s", strerror(errno));
    pid_t rival = start_rival();
    const int timer_seconds = 100;
    struct itimerval timer = { .it_value.tv_sec = timer_seconds };
    setitimer(ITIMER_PROF, &timer, NULL);
    int64_t start_us = thread_cpu_us();
    while (thread_cpu_us() - start_us < 600000)
        count_high();
    getitimer(ITIMER_PROF, &timer);
    int64_t seen_us = (timer_seconds - timer.it_value.tv_sec) * 1000000 - timer.it_value.tv_usec;
    printf("%.2f\n", (double)seen_us / (double)(thread_cpu_us() - start_us));
    kill(rival, SIGKILL);
    wait_for(rival);
}

PROFILED static void descend(int depth, void (*function)(void))
{
    if (depth > 0)
        descend(depth - 1, function);
    else
        function();
    keep(&depth);
}

static void nap(void)
{
    usleep(60);
}

static void nap_deep_down(void)
{
    descend(20000, nap);
}

static void (*call_back)(void (*function)(void));

static void call_plugin(void)
{
    call_back(nap_deep_down);
}

/* A walk of the waiting stack is long enough to reach the plugin as it is being unloaded. */
static void unloads_after_waiting(void)
{
    for (int i = 0; i < 1000; i++) {
        void *plugin = dlopen(arguments[2], RTLD_NOW);
        CHECK(plugin, "%s", dlerror());
        call_back = (__typeof__(call_back))dlsym(plugin, "call_back");
        descend(1000, call_plugin);
        dlclose(plugin);
    }
}

static atomic_int is_done;

static void *do_nothing(void *unused)
{
    return unused;
}

static void *start_threads(void *unused)
{
    while (!is_done)
        pthread_join(start_thread(do_nothing, NULL), NULL);
    return unused;
}

static void forks_beside_new_threads(void)
{
    pthread_t starter = start_thread(start_threads, NULL);
    for (int i = 0; i < 300; i++) {
        pid_t child = fork();
        for (int descriptor = 3; child == 0 && descriptor < 16; descriptor++) {
            char path[32];
            char target[64] = "";
            snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
            if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event"))
                _exit(1);
        }
        if (child == 0)
            _exit(0);
        CHECK(wait_for(child) == 0, "a child has a perf event");
    }
    is_done = 1;
    pthread_join(starter, NULL);
}

static void *exit_without_libc(void *status)
{
    work(NULL);
    return (void *)syscall(SYS_exit, status);
}

static void exits_without_libc(void)
{
    pthread_join(start_thread(exit_without_libc, NULL), NULL);
    exit_without_libc((void *)7);
}

static void *allocate(void *unused)
{
    while (!is_done) {
        void *block = malloc(5000);
        keep(block);
        free(block);
    }
    return unused;
}

/* Past 32 keys pthread_setspecific() allocates, and these threads are nearly always in malloc. */
static void loads_agent_late(void)
{
    alarm(60);
    pthread_key_t key;
    for (int i = 0; i < 40; i++)
        pthread_key_create(&key, NULL);
    pthread_t threads[12];
    for (size_t i = 0; i < 12; i++)
        threads[i] = start_thread(allocate, NULL);
    void *agent = dlopen(arguments[2], RTLD_NOW);
    CHECK(agent && ((int (*)(void *))dlsym(agent, "chiri_start"))(NULL) == 0, "no start");
    usleep(300000);
    is_done = 1;
    for (size_t i = 0; i < 12; i++)
        pthread_join(threads[i], NULL);
    CHECK(((int (*)(void))dlsym(agent, "chiri_stop"))() == 0, "no stop");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {
        { "only_work", only_work },
        { "forbids_reboot", forbids_reboot },
        { "forbids_perf", forbids_perf },
        { "forbids_timers", forbids_timers },
        { "forbids_all", forbids_all },
        { "exits_without_libc", exits_without_libc },
        { "loads_agent_late", loads_agent_late },
        { "blocks_unseen", blocks_unseen },
        { "shares_a_processor", shares_a_processor },
        { "unloads_after_waiting", unloads_after_waiting },
        { "forks_beside_new_threads", forks_beside_new_threads },
    };
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof habits / sizeof *habits; i++) {
        if (strcmp(argv[1], habits[i].name) == 0) {
            habits[i].run();
            return report_ok();
        }
    }
    return 2;
}
