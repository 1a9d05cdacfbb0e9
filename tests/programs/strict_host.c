/* Programs that watch their descriptors, or forbid what the agent uses. Each prints ok. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "chiri/chiri.h"
#include "gauntlet.h"

#define UNTRACED __attribute__((no_instrument_function))

static char **arguments;
static atomic_bool is_done;

static pthread_t start(void *(*routine)(void *))
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, routine, NULL);
    CHECK(failure == 0, "%s", strerror(failure));
    return thread;
}

static void *nothing(void *unused)
{
    return unused;
}

UNTRACED static void allocate(size_t size)
{
    void *block = malloc(size);
    keep(block);
    free(block);
}

/* Reads no clock. */
PROFILED static void *count(void *unused)
{
    for (volatile int i = 0; i < 30000000; i++)
        continue;
    allocate(4 << 20);
    return unused;
}

PROFILED static void *work(void *unused)
{
    burn_ms(100);
    return unused;
}

/* No other thread of the program's opens anything. */
static void *watch_descriptors(void *unused)
{
    int null = open("/dev/null", O_WRONLY);
    while (!is_done) {
        int lowest = dup(null);
        CHECK(lowest == null + 1, "got descriptor %d after %d", lowest, null);
        CHECK(write(lowest, "x", 1) == 1 && close(lowest) == 0, "%s", strerror(errno));
    }
    return unused;
}

static void beside_descriptor_watcher(void (*run)(void))
{
    pthread_t watcher = start(watch_descriptors);
    run();
    is_done = true;
    pthread_join(watcher, NULL);
}

static void start_threads(void)
{
    for (int i = 0; i < 300; i++)
        pthread_join(start(nothing), NULL);
}

static void starts_threads(void)
{
    beside_descriptor_watcher(start_threads);
}

static __typeof__(&chiri_start) start_region;
static __typeof__(&chiri_stop) stop_region;

static void record_regions(void)
{
    for (int i = 0; i < 5; i++) {
        CHECK(start_region(NULL) == 0, "no region");
        burn_ms(10);
        CHECK(stop_region() == 0, "not saved");
    }
}

static void records_regions(void)
{
    void *agent = dlopen(arguments[2], RTLD_NOW);
    CHECK(agent, "%s", dlerror());
    start_region = (__typeof__(start_region))dlsym(agent, "chiri_start");
    stop_region = (__typeof__(stop_region))dlsym(agent, "chiri_stop");
    beside_descriptor_watcher(record_regions);
}

static void fills_its_table(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 }) == 0, "%s", strerror(errno));
    while (dup(0) >= 0)
        continue;
    pthread_join(start(work), NULL);
    pid_t child = fork();
    if (child == 0) {
        work(NULL);
        _exit(0);
    }
    CHECK(wait_for(child) == 0, "the child died");
}

static void count_child(int number)
{
    (void)number;
    is_done = true;
}

static void has_no_children(void)
{
    signal(SIGCHLD, count_child);
    pthread_join(start(work), NULL);
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD, "there is a child");
    CHECK(!is_done && usage.ru_minflt == 0, "there was a child");
}

static void kill_for(int number)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { .len = sizeof rules / sizeof *rules, .filter = rules };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
          "%s", strerror(errno));
}

static void works_in_a_thread(void)
{
    pthread_join(start(work), NULL);
}

static void forbids_close_range(void)
{
    kill_for(SYS_close_range);
    works_in_a_thread();
    execl(arguments[0], arguments[0], "works_in_a_thread", NULL);
    CHECK(false, "%s", strerror(errno));
}

static void *generated_code(void)
{
    /* call *%rdi, with the stack aligned */
    static const unsigned char code[] = { 0x50, 0xff, 0xd7, 0x58, 0xc3 };
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memcpy(page, code, sizeof code);
}

/* The agent reads the executable's symbols once it has seen generated code. */
static void locks_its_executable(void)
{
    int descriptor = open("/proc/self/exe", O_RDONLY);
    struct flock lock = { .l_type = F_RDLCK };
    CHECK(fcntl(descriptor, F_SETLK, &lock) == 0, "%s", strerror(errno));
    ((void (*)(void *(*)(void *)))generated_code())(work);
    lock.l_type = F_WRLCK;
    CHECK(fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK, "the lock is gone");
}

static void *wait_until_done(void *unused)
{
    while (!is_done)
        usleep(1000);
    return unused;
}

/* Needs root, to become a user that has no other task. */
static void starts_all_threads_allowed(void)
{
    enum { THREADS = 4, FIRST_USER = 2000000000 };
    CHECK(setuid(FIRST_USER + getpid()) == 0, "%s", strerror(errno));
    for (int round = 0; round < 40; round++) {
        pid_t child = fork();
        if (child == 0) {
            setrlimit(RLIMIT_NPROC, &(struct rlimit){ THREADS + 2, THREADS + 2 });
            for (int i = 0; i < THREADS; i++)
                start(wait_until_done);
            _exit(0);
        }
        CHECK(wait_for(child) == 0, "the child failed");
    }
}

struct code_entry {
    struct code_entry *next, *previous;
    const char *file;
    uint64_t size;
};

struct {
    uint32_t version, action;
    struct code_entry *relevant, *volatile first;
} __jit_debug_descriptor = { .version = 1 };

/* A list of JIT code whose entries come and go, as in a runtime that frees its code. */
static void *unmap_entries(void *unused)
{
    enum { BYTES = 1 << 20 };
    char *place = (char *)0x200000000000;
    while (!is_done) {
        struct code_entry *entry = mmap(place, BYTES, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        *entry = (struct code_entry){ .file = place, .size = BYTES };
        __jit_debug_descriptor.first = entry;
        munmap(entry, BYTES);
    }
    return unused;
}

static void unmaps_without_kernel_copies(void)
{
    kill_for(SYS_process_vm_readv);
    pthread_t thread = start(unmap_entries);
    for (int i = 0; i < 3; i++)
        ((void (*)(void *(*)(void *)))generated_code())(work);
    is_done = true;
    pthread_join(thread, NULL);
}

UNTRACED static long inline_prctl(long request, long value)
{
    long result = SYS_prctl;
#if defined(__x86_64__)
    __asm__ volatile("syscall" : "+a"(result) : "D"(request), "S"(value) : "rcx", "r11", "memory");
#else
    result = prctl((int)request, value);
#endif
    return result;
}

static void forbids_time_stamps(void)
{
    CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0, "%s", strerror(errno));
    count(NULL);
    pthread_join(start(count), NULL);
    pid_t child = fork();
    if (child == 0) {
        count(NULL);
        _exit(0);
    }
    CHECK(wait_for(child) == 0, "the child died");
}

static void forbids_time_stamps_unseen(void)
{
    CHECK(inline_prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0, "refused");
    count(NULL);
}

static void checks_alignment(void)
{
#if defined(__x86_64__)
    uint64_t flags = __builtin_ia32_readeflags_u64();
    __builtin_ia32_writeeflags_u64(flags | 1 << 18);
    for (volatile int i = 0; i < 30000000; i++)
        continue;
    CHECK(__builtin_ia32_readeflags_u64() & 1 << 18, "the flag is gone");
    __builtin_ia32_writeeflags_u64(flags);
#endif
}

static volatile char selector;

PROFILED static void dispatched(void)
{
    selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    for (volatile int i = 0; i < 50000000; i++)
        continue;
    selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

static void dispatches_system_calls(void)
{
    CHECK(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) == 0, "%s",
          strerror(errno));
    int64_t start_us = thread_cpu_us();
    while (thread_cpu_us() - start_us < 100000)
        dispatched();
    printf("%ld\n", (long)(thread_cpu_us() - start_us) / 1000);
    syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
    work(NULL);
}

/* As an emulator does: every call is dispatched, but for libc's. */
static void dispatches_all_but_libc(void)
{
    struct dl_find_object libc;
    CHECK(_dl_find_object(stdout, &libc) == 0, "no libc");
    CHECK(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, libc.dlfo_map_start,
                (char *)libc.dlfo_map_end - (char *)libc.dlfo_map_start, NULL) == 0,
          "%s", strerror(errno));
    sigset_t none = { 0 };
    sigprocmask(SIG_BLOCK, &none, NULL);
    pthread_join(start(nothing), NULL);
    count(NULL);
}

static atomic_bool is_inside;

/* It never returns to the library, which may therefore go. */
PROFILED static void stay(void)
{
    is_inside = true;
    while (!is_done)
        allocate(64);
    is_inside = false;
    syscall(SYS_exit, 0);
}

static void *enter_library(void *call_back)
{
    ((void (*)(void (*)(void)))call_back)(stay);
    return NULL;
}

static void unloads_beneath_a_running_thread(void)
{
    void *library = dlopen(arguments[2], RTLD_NOW);
    CHECK(library, "%s", dlerror());
    pthread_t thread;
    pthread_create(&thread, NULL, enter_library, dlsym(library, "call_back"));
    while (!is_inside)
        usleep(100);
    for (int i = 0; i < 1500; i++) {
        dlclose(library);
        library = dlopen(arguments[2], RTLD_NOW);
    }
    is_done = true;
    pthread_join(thread, NULL);
}

static void call_work(void)
{
    work(NULL);
}

static void (*call_back)(void (*)(void));

static void *work_in_library(void *unused)
{
    call_back(call_work);
    return unused;
}

/* Called by the destructor of the library that is being unloaded. */
static void while_unloading(void)
{
    pthread_join(start(work_in_library), NULL);
}

static void works_while_unloading(void)
{
    void *library = dlopen(arguments[2], RTLD_NOW);
    CHECK(library, "%s", dlerror());
    call_back = (__typeof__(call_back))dlsym(library, "call_back");
    *(void (**)(void))dlsym(library, "at_unloading") = while_unloading;
    dlclose(library);
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(starts_threads),
        CASE(records_regions),
        CASE(fills_its_table),
        CASE(has_no_children),
        CASE(locks_its_executable),
        CASE(starts_all_threads_allowed),
        CASE(works_in_a_thread),
        CASE(forbids_close_range),
        CASE(unmaps_without_kernel_copies),
        CASE(forbids_time_stamps),
        CASE(forbids_time_stamps_unseen),
        CASE(checks_alignment),
        CASE(dispatches_system_calls),
        CASE(dispatches_all_but_libc),
        CASE(unloads_beneath_a_running_thread),
        CASE(works_while_unloading),
    };
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return report_ok();
        }
    }
    return 2;
}
