/* Work whose profile is known. Its first argument names one:
 *   faults    touches 6,000 fresh pages in touch_many, and 2,000 in touch_few
 *   naps      sleeps 30 times in nap_often, and 10 times in nap_seldom
 *   calls     makes system calls from call_kernel for 300 ms
 *   huge      spins for 150 ms each under left > huge_frame > left_leaf and right > huge_frame >
 *             right_leaf, by short turns; main's frame is huge too, and calls direct_leaf for
 *             150 ms
 *   threads   spins in early_thread, and after a byte of input in late_thread too, until input ends
 *   flood     makes page faults for 1 s
 *   no-perf   runs the rest of its arguments with perf_event_open forbidden, as in a container
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__clang__)
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

enum { HUGE_BYTES = 200000, TURN_STEPS = 20000 };

static volatile unsigned long sink;
static atomic_bool is_over;

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((always_inline)) static inline void spin(void)
{
    for (int step = 0; step < TURN_STEPS; step++)
        sink = sink * 3 + 1;
}

static void touch(size_t pages)
{
    size_t size = pages * (size_t)getpagesize();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += (size_t)getpagesize())
        ((volatile char *)memory)[offset] = 1;
    munmap(memory, size);
}

static void nap(int times)
{
    for (int i = 0; i < times; i++)
        usleep(2000);
}

#define NAMED(name, work)        \
    APART static void name(void) \
    {                            \
        work;                    \
        sink += __LINE__;        \
    }

APART static void huge_frame(void (*leaf)(void))
{
    char room[HUGE_BYTES];
    __asm__ volatile("" : : "r"(room) : "memory");
    leaf();
    sink++;
}

NAMED(touch_many, touch(6000))
NAMED(touch_few, touch(2000))
NAMED(nap_often, nap(30))
NAMED(nap_seldom, nap(10))
NAMED(call_kernel, touch(64))
NAMED(left_leaf, spin())
NAMED(right_leaf, spin())
NAMED(direct_leaf, spin())
NAMED(left, huge_frame(left_leaf))
NAMED(right, huge_frame(right_leaf))

APART static void *early_thread(void *unused)
{
    while (!is_over)
        spin();
    return unused;
}

APART static void *late_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "latecomer");
    while (!is_over)
        direct_leaf();
    return unused;
}

static int run_threads(void)
{
    pthread_t early;
    pthread_t late;
    char byte;
    pthread_create(&early, NULL, early_thread, NULL);
    if (write(STDOUT_FILENO, "ready\n", strlen("ready\n")) < 0)
        return 1;
    ssize_t count = read(STDIN_FILENO, &byte, 1);
    pthread_create(&late, NULL, late_thread, NULL);
    while (count > 0)
        count = read(STDIN_FILENO, &byte, 1);
    is_over = 1;
    return pthread_join(early, NULL) || pthread_join(late, NULL) || count < 0;
}

static int run_without_perf(char **words)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { sizeof rules / sizeof *rules, rules };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execv(words[0], words);
    perror(words[0]);
    return 1;
}

static int try_perf(int without_kernel)
{
    struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE, .exclude_kernel = without_kernel };
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
}

int main(int count, char **words)
{
    const char *work = count > 1 ? words[1] : "";
    char room[HUGE_BYTES];
    __asm__ volatile("" : : "r"(room) : "memory");
    if (strcmp(work, "threads") == 0)
        return run_threads();
    if (strcmp(work, "no-perf") == 0)
        return run_without_perf(words + 2);
    if (strcmp(work, "has-perf") == 0 || strcmp(work, "has-kernel") == 0)
        return try_perf(strcmp(work, "has-perf") == 0);
    if (strcmp(work, "faults") == 0)
        touch_many(), touch_few();
    if (strcmp(work, "naps") == 0)
        nap_often(), nap_seldom();
    while (strcmp(work, "calls") == 0 && cpu_ms() < 300)
        call_kernel();
    while (strcmp(work, "huge") == 0 && cpu_ms() < 450)
        left(), right(), huge_frame(direct_leaf);
    return 0;
}
