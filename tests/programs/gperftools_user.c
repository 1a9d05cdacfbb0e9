/* Written for gperftools, and built with its own headers. Its argument names what it does. */
#include <gperftools/heap-profiler.h>
#include <gperftools/profiler.h>

#include "gauntlet.h"

/* The leaks are meant. NOLINTBEGIN(clang-analyzer-unix.Malloc) */

#define DEFINE_WORK(name)                       \
    PROFILED static void name(int milliseconds) \
    {                                           \
        burn_ms(milliseconds);                  \
    }

DEFINE_WORK(work_outside)
DEFINE_WORK(work_first)
DEFINE_WORK(work_second)

PROFILED static void keep_blocks(int count)
{
    while (count-- > 0)
        keep(malloc(1000));
}

PROFILED static void drop_blocks(int count)
{
    while (count-- > 0)
        free(keep(malloc(500)));
}

/* 300 ms of work_first and 100 ms of work_second; 1,000,000 bytes kept and 1,000,000 dropped. */
static void plain(void)
{
    work_first(300);
    work_second(100);
    keep_blocks(1000);
    drop_blocks(2000);
}

/* first.prof has 300 ms of work_first, and second.prof 200 ms of work_second. */
static void cpu_calls(void)
{
    struct ProfilerState state;
    ProfilerStop();
    ProfilerFlush();
    CHECK(!ProfilerStart("no/such/folder") && !ProfilingIsEnabledForAllThreads(),
          "a bad path was taken");
    work_outside(50);
    CHECK(ProfilerStart("first.prof") && ProfilingIsEnabledForAllThreads(), "it did not start");
    CHECK(!ProfilerStart("other.prof"), "it started twice");
    ProfilerRegisterThread();
    ProfilerDisable();
    work_first(150);
    ProfilerEnable();
    ProfilerFlush();
    work_first(150);
    ProfilerGetCurrentState(&state);
    CHECK(state.enabled && strcmp(state.profile_name, "first.prof") == 0 &&
              state.samples_gathered > 20 && state.samples_gathered < 40,
          "the state has %d samples", state.samples_gathered);
    ProfilerStop();
    work_outside(50);
    ProfilerGetCurrentState(&state);
    CHECK(!state.enabled, "it did not stop");
    CHECK(ProfilerStart("second.prof"), "it did not start again");
    work_second(200);
    ProfilerStop();
}

static _Thread_local volatile int is_wanted;

static int ask_thread(void *argument)
{
    return argument == &is_wanted && is_wanted;
}

/* filtered.prof has 200 ms of work_first alone. */
static void filter(void)
{
    struct ProfilerOptions options = { ask_thread, (void *)&is_wanted };
    CHECK(ProfilerStartWithOptions("filtered.prof", &options), "it did not start");
    work_outside(200);
    is_wanted = 1;
    work_first(200);
    ProfilerStop();
}

/* calls.0001.heap has 100 kept blocks, and calls.0002.heap and text.heap 300. The CPU profile that
 * comes and goes between them has 200 ms of work_first. */
static void heap_calls(void)
{
    HeapProfilerDump("too early");
    HeapProfilerStop();
    keep_blocks(7);
    void *old = keep(malloc(100));
    HeapProfilerStart("calls");
    CHECK(IsHeapProfilerRunning(), "it did not start");
    free(old);
    keep_blocks(100);
    work_outside(50);
    HeapProfilerDump("first");
    CHECK(ProfilerStart("between.prof"), "the CPU profiler did not start");
    work_first(200);
    ProfilerStop();
    keep_blocks(200);
    HeapProfilerDump("second");
    char *text = GetHeapProfile();
    HeapProfilerStop();
    CHECK(!IsHeapProfilerRunning(), "it did not stop");
    FILE *file = fopen("text.heap", "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0, "text.heap was not written");
    free(text);
}

/* With signal 12 as the switch: 200 ms of work_first, and then 100 ms of work_second. */
static void signals(void)
{
    keep_blocks(100);
    work_outside(50);
    (void)raise(SIGUSR2);
    work_first(200);
    (void)raise(SIGUSR2);
    keep_blocks(100);
    work_outside(50);
    (void)raise(SIGUSR2);
    work_second(100);
}

PROFILED static void wait_a_while(void)
{
    CHECK(usleep(300000) == 0, "the sleep was interrupted");
}

PROFILED static void trace_the_stack(void)
{
    void *frames[8];
    CHECK(ProfilerGetStackTrace(frames, 2, 0, NULL) == 2 &&
              frames[1] == __builtin_return_address(0),
          "the second frame is not the caller");
    CHECK(ProfilerGetStackTrace(frames, 8, 1, NULL) > 2 && frames[0] == __builtin_return_address(0),
          "a frame was not skipped");
}

/* Keeps 100 blocks, and 100 more a second later. */
static void slow(void)
{
    keep_blocks(100);
    sleep(1);
    keep_blocks(100);
}

/* 100 ms of work_second, and a child, whose id it prints, that does as plain(). */
static void parent(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/proc/self/exe", "child", "plain", NULL));
    CHECK(wait_for(child) == 0, "the child failed");
    work_second(100);
    printf("%d\n", child);
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    work_first(100);
    exit(report_ok());
}

static void leave_first(void)
{
    pthread_create(&(pthread_t){ 0 }, NULL, outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = { { "plain", plain },     { "cpu_calls", cpu_calls },
                 { "filter", filter },   { "heap_calls", heap_calls },
                 { "signals", signals }, { "waits", wait_a_while },
                 { "parent", parent },   { "trace", trace_the_stack },
                 { "slow", slow },       { "leaves_first", leave_first } };
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return report_ok();
        }
    }
    return 2;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
