/* Calls whose numbers are known. Built with -DPLUGIN it is a library, whose constructor calls
 * in_plugin 5 times. Built with -DOTHER_UNIT it has a second private `twin`. The first argument:
 *   callers      calls `counted` 300 times from often and 100 from seldom, and 5 in each of 4
 *                threads that block all signals; `twin` 3 times; `sometimes_inlined` 7 times by a
 *                call, and once inlined in main
 *   hot          calls `saving` 11,000 times in each of two threads, and then prints how many int3
 *                instructions it starts with
 *   load PATH    twice: loads the library, calls in_plugin 20 times and unloads it
 *   obey         for each byte of input: 'c' does as `callers`, and 'x' does so in a new program
 *   sigwait, signalfd  takes all signals in that way, and between its waits does as `often`; prints
 *                how many came
 *   no-ptrace    runs the rest of its arguments with ptrace forbidden
 *   has-breakpoints succeeds if an execution breakpoint counts here */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define TIMES(count) for (volatile int i = 0; i < (count); i++)

static volatile int sink;

#if defined(PLUGIN)

APART void in_plugin(void)
{
    sink++;
}

__attribute__((constructor)) static void start(void)
{
    TIMES(5) in_plugin();
}

#elif defined(OTHER_UNIT)

APART static void twin(void)
{
    sink += 2;
}

void (*other_twin)(void) = twin;

#else

__attribute__((always_inline)) static inline void only_inlined(void)
{
    sink += 3;
}

APART static void counted(void)
{
    only_inlined();
}

APART static void twin(void)
{
    sink += 4;
}

__attribute__((always_inline)) static inline void sometimes_inlined(void)
{
    sink += 5;
}

APART static void often(void)
{
    TIMES(300) counted();
}

APART static void seldom(void)
{
    TIMES(100) counted();
}

APART static void *in_thread(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    TIMES(5) counted();
    return unused;
}

APART static void callers(void)
{
    void (*volatile by_pointer)(void) = sometimes_inlined;
    pthread_t threads[4];
    TIMES(4) pthread_create(&threads[i], NULL, in_thread, NULL);
    often();
    seldom();
    TIMES(3) twin();
    TIMES(7) by_pointer();
    TIMES(4) pthread_join(threads[i], NULL);
}

/* It must keep its argument across a call, so it starts with a push. */
APART static int saving(int number)
{
    twin();
    return getpagesize() + number;
}

APART static void *hot_thread(void *unused)
{
    TIMES(11000) sink = saving(i);
    return unused;
}

static int hot(void)
{
    enum { INT3 = 0xcc, ENDBR64_BYTES = 4 };
    const volatile unsigned char *code = (void *)saving;
    pthread_t thread;
    pthread_create(&thread, NULL, hot_thread, NULL);
    pthread_join(thread, NULL);
    hot_thread(NULL);
    return printf("%d\n", (code[0] == INT3) + (code[ENDBR64_BYTES] == INT3)) < 0;
}

/* The second time the library's place is taken, so it gets another. */
APART static int load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*function)(void) = library ? (void (*)(void))dlsym(library, "in_plugin") : NULL;
    if (!function)
        return 1;
    TIMES(20) function();
    dlclose(library);
    size_t page = (size_t)getpagesize();
    return mmap((char *)function - (size_t)function % page, page, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
}

static int obey(char *self)
{
    for (char order = 'r'; write(1, &order, 1) == 1 && read(0, &order, 1) == 1;) {
        if (order == 'c')
            callers();
        if (order == 'x' && fork() == 0)
            _exit(execl(self, self, "callers", NULL));
        wait(NULL);
    }
    return 0;
}

static int take_signal(const sigset_t *signals, int descriptor, int milliseconds)
{
    struct signalfd_siginfo taken;
    struct timespec timeout = { milliseconds / 1000, milliseconds % 1000 * 1000000L };
    if (descriptor < 0)
        return sigtimedwait(signals, NULL, &timeout) > 0;
    return poll(&(struct pollfd){ descriptor, POLLIN, 0 }, 1, milliseconds) > 0 &&
           read(descriptor, &taken, sizeof taken) > 0;
}

static int take_signals(int uses_descriptor)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int descriptor = uses_descriptor ? signalfd(-1, &all, 0) : -1;
    int count = take_signal(&all, descriptor, 1000);
    for (int round = 0; round < 10; round++) {
        often();
        count += take_signal(&all, descriptor, 0);
    }
    return printf("%d\n", count) < 0;
}

static int try_breakpoint(void)
{
    struct perf_event_attr event = { .type = PERF_TYPE_BREAKPOINT,
                                     .size = sizeof event,
                                     .exclude_kernel = 1,
                                     .bp_type = HW_BREAKPOINT_X,
                                     .bp_addr = (size_t)counted,
                                     .bp_len = sizeof(long) };
    long count = 0;
    int descriptor = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    counted();
    return read(descriptor, &count, sizeof count) < 0 || count != 1;
}

static int run_without_ptrace(char **words)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { sizeof rules / sizeof *rules, rules };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execvp(words[0], words);
}

int main(int count, char **words)
{
    const char *work = count > 1 ? words[1] : "";
    sometimes_inlined();
    if (strcmp(work, "load") == 0)
        return load(words[2]) + load(words[2]);
    if (strcmp(work, "hot") == 0)
        return hot();
    if (strcmp(work, "obey") == 0)
        return obey(words[0]);
    if (strcmp(work, "sigwait") == 0 || strcmp(work, "signalfd") == 0)
        return take_signals(strcmp(work, "signalfd") == 0);
    if (strcmp(work, "has-breakpoints") == 0)
        return try_breakpoint();
    if (strcmp(work, "no-ptrace") == 0)
        return run_without_ptrace(words + 2);
    callers();
    return 0;
}

#endif
