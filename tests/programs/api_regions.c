/* Profiles itself through chiri.h, in the way that its argument names. Each way's comment gives the
 * right profiles; none of them has work_outside. */
#include <chiri/chiri.h>
#include <signal.h>
#include <ucontext.h>

#include "gauntlet.h"

/* The leaks are meant. NOLINTBEGIN(clang-analyzer-unix.Malloc) */

#define OK(call) CHECK((call) == 0, "%s: %s", #call, chiri_error())

#define DEFINE_WORK(name)                       \
    PROFILED static void name(int milliseconds) \
    {                                           \
        burn_ms(milliseconds);                  \
    }

DEFINE_WORK(work_outside)
DEFINE_WORK(work_first)
DEFINE_WORK(work_second)

static void start(const char *output, const char *modes, uint64_t flags)
{
    struct chiri_options options = CHIRI_OPTIONS_INIT;
    options.output = output;
    options.modes = modes;
    options.flags = flags;
    OK(chiri_start(&options));
}

static void two_regions(const char *first, const char *second)
{
    work_outside(50);
    start(first, NULL, 0);
    work_first(200);
    OK(chiri_stop());
    work_outside(50);
    start(second, NULL, 0);
    work_second(100);
    OK(chiri_stop());
    work_outside(50);
}

/* first.chiri has 200 ms of work_first, and second.chiri 100 ms of work_second. */
static void own_files(void)
{
    two_regions("first.chiri", "second.chiri");
}

/* Under chiri record, its profile has both. */
static void no_files(void)
{
    two_regions(NULL, NULL);
}

/* 200 ms of work_first and 100 ms of work_second; early.chiri has only the first. It never stops.
 */
static void pauses(void)
{
    start(NULL, NULL, CHIRI_PAUSED);
    work_outside(100);
    OK(chiri_resume());
    work_first(200);
    OK(chiri_pause());
    work_outside(100);
    OK(chiri_snapshot("early.chiri"));
    OK(chiri_resume());
    work_second(100);
    CHECK(chdir("/") == 0, "chdir failed");
}

static pthread_barrier_t barrier;

static void *work_when_started(void *unused)
{
    work_outside(20);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    work_first(200);
    return unused;
}

/* 200 ms of work_first in a thread from before the start, and 100 ms of work_second in a fork. */
static void others(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(work_when_started, NULL);
    pthread_barrier_wait(&barrier);
    start(NULL, NULL, 0);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0) {
        work_second(100);
        exit(0);
    }
    CHECK(wait_for(child) == 0, "the child failed");
    OK(chiri_stop());
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0, "chiri has left a child");
}

/* By setcontext(), which the agent does not wrap. */
static void set_mask_unseen(int (*fill)(sigset_t *))
{
    volatile int passes = 0;
    ucontext_t here;
    getcontext(&here);
    fill(&here.uc_sigmask);
    if (passes++ == 0)
        setcontext(&here);
}

static void *work_with_signals_blocked(void *unused)
{
    set_mask_unseen(sigfillset);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    work_outside(100);
    set_mask_unseen(sigemptyset);
    work_first(200);
    return unused;
}

/* A thread from before the start has 100 ms of [signal blocked], and then 200 ms of work_first. */
static void latecomer(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(work_with_signals_blocked, NULL);
    pthread_barrier_wait(&barrier);
    start(NULL, NULL, 0);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    OK(chiri_stop());
}

PROFILED static void allocate_one(void)
{
    free(keep(malloc(1)));
}

/* From one stack: 5,000 blocks for the request "even", and as many for "odd". */
static void heap_labels(void)
{
    static const char *const requests[] = { "even", "odd" };
    start(NULL, "heap", CHIRI_EXACT);
    for (volatile int i = 0; i < 10000; i++) {
        OK(chiri_label("request", requests[i % 2]));
        allocate_one();
    }
    OK(chiri_stop());
}

static void *inherit_the_label(void *unused)
{
    work_second(100);
    return unused;
}

PROFILED static void allocate_inside(void *old, void *resized)
{
    free(old);
    keep(realloc(resized, 3000));
    keep(malloc(500));
}

/* By request: 200 ms and 3,500 bytes for "slow", 100 ms for "inherited", and 100 ms without. The
 * markers are "one" and then "two". */
static void labels(void)
{
    OK(chiri_label("request", "slow"));
    OK(chiri_mark("before the start"));
    void *old = keep(malloc(1000));
    void *resized = keep(malloc(2000));
    start(NULL, "cpu,heap", CHIRI_EXACT);
    OK(chiri_mark("one"));
    allocate_inside(old, resized);
    work_first(200);
    OK(chiri_mark("two"));
    chiri_set(chiri_slot_for("request"), chiri_intern_bytes("inherited, and more", 9));
    pthread_t thread = start_thread(inherit_the_label, NULL);
    OK(chiri_label("request", NULL));
    work_first(100);
    pthread_join(thread, NULL);
    OK(chiri_stop());
}

/* Two labels take turns every few nanoseconds: "long" has three times the work of "short". */
static void quick_labels(void)
{
    struct chiri_slot *slot = chiri_slot_for("op");
    const struct chiri_value *values[] = { chiri_intern("short"), chiri_intern("long") };
    uint64_t state = 1;
    start(NULL, NULL, 0);
    for (int64_t deadline = thread_cpu_us() + 600000; thread_cpu_us() < deadline;) {
        for (int i = 0; i < 10000; i++) {
            chiri_set(slot, values[i % 2]);
            for (int step = i % 2 ? 300 : 100; step > 0; step--) {
                state = state * 6364136223846793005u + 1;
                __asm__ volatile("" : "+r"(state) : : "memory");
            }
        }
    }
    OK(chiri_stop());
}

static volatile int is_done;

static void *churn(void *unused)
{
    void *held[64] = { 0 };
    for (unsigned i = 0; !is_done; i++) {
        held[i % 64] = realloc(held[i % 64], 1 + i % 1000);
        if (i % 256 == 0)
            usleep(100);
    }
    return unused;
}

static int count_lines(const char *path)
{
    FILE *file = fopen(path, "r");
    int count = 0;
    for (int byte; (byte = getc(file)) != EOF;)
        count += byte == '\n';
    (void)fclose(file);
    return count;
}

/* Thirty regions beside threads that allocate. The last has 3,500 live bytes in allocate_inside. */
static void repeats(void)
{
    static const char *const modes[] = { "cpu", "wall", "heap", "cpu,heap" };
    pthread_t threads[] = { start_thread(churn, NULL), start_thread(churn, NULL) };
    int mappings = 0;
    for (int round = 1; round <= 31; round++) {
        start("round.chiri", modes[round % 4], round % 3 ? CHIRI_EXACT : 0);
        allocate_inside(NULL, NULL);
        usleep(2000);
        OK(chiri_stop());
        mappings = round == 8 ? count_lines("/proc/self/maps") : mappings;
    }
    CHECK(count_lines("/proc/self/maps") < mappings + 10, "regions leave mappings behind");
    is_done = 1;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

#define FAILS(code, call)                                                        \
    do {                                                                         \
        errno = EDOM;                                                            \
        int result = (call);                                                     \
        CHECK(errno == EDOM, "%s changed errno", #call);                         \
        CHECK(result == (code), "%s gave %d: %s", #call, result, chiri_error()); \
        CHECK(*chiri_error(), "%s has no message", #call);                       \
    } while (0)

#define START_WITH(...) \
    chiri_start(&(struct chiri_options){ .size = sizeof(struct chiri_options), __VA_ARGS__ })

/* After all of this, the profile has 100 ms of work_first. */
static void misuse(void)
{
    FAILS(ESRCH, chiri_stop());
    FAILS(ESRCH, chiri_pause());
    FAILS(ESRCH, chiri_resume());
    FAILS(ESRCH, chiri_snapshot("none.chiri"));
    FAILS(EINVAL, chiri_start(&(struct chiri_options){ 0 }));
    FAILS(EINVAL, START_WITH(.modes = "cpu,"));
    FAILS(EINVAL, START_WITH(.modes = "calls,heap"));
    FAILS(EINVAL, START_WITH(.source = "kernel"));
    FAILS(EINVAL, START_WITH(.clock = "sundial"));
    FAILS(EINVAL, START_WITH(.frequency_hz = -1));
    FAILS(EINVAL, START_WITH(.interval = INT64_MAX));
    FAILS(EINVAL, START_WITH(.output = ""));
    FAILS(ENOENT, START_WITH(.output = "no/such/folder"));
    FAILS(EISDIR, START_WITH(.output = "."));
    FAILS(E2BIG, START_WITH(.flags = 1 << 30));
    FAILS(EINVAL, chiri_label(NULL, "value"));
    FAILS(EINVAL, chiri_mark(NULL));
    chiri_set(chiri_slot_for(""), chiri_intern(NULL));
    for (char key[] = "a"; *key < 'a' + 16; ++*key)
        OK(chiri_label(key, "value"));
    FAILS(ENOSPC, chiri_label("one too many", "value"));

    struct {
        struct chiri_options known;
        uint64_t later;
    } newer = { { .size = sizeof newer }, 1 };
    FAILS(E2BIG, chiri_start(&newer.known));
    CHECK(!chiri_is_started(), "a refused start has started");
    newer.later = 0;
    OK(chiri_start(&newer.known));
    FAILS(EALREADY, chiri_start(NULL));
    FAILS(EINVAL, chiri_snapshot(NULL));
    CHECK(chiri_is_started(), "a refused call has stopped the profile");
    work_first(100);
    OK(chiri_stop());
    FAILS(ESRCH, chiri_stop());
}

/* 200 ms of work_first, in a profile that has to be recovered. */
static void death(void)
{
    start(NULL, NULL, 0);
    work_first(200);
    (void)raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = { { "own_files", own_files },    { "no_files", no_files },
                 { "pauses", pauses },          { "others", others },
                 { "labels", labels },          { "quick_labels", quick_labels },
                 { "repeats", repeats },        { "misuse", misuse },
                 { "latecomer", latecomer },    { "death", death },
                 { "heap_labels", heap_labels } };
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return report_ok();
        }
    }
    return 2;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
