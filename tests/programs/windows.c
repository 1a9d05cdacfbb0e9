/* Programs that pace themselves by the windows that appear in FOLDER. Each prints the nanoseconds
 * of CPU time that it and its children have used.
 *
 *     windows FOLDER phases    in first_phase() for 3 windows, then 12 workers one after another,
 *                              then in last_phase() for 3 windows
 *     windows FOLDER leak      100 blocks of 1,000 bytes leak in each of 5 windows, beside a cache
 *                              of 50,000 bytes. A worker with 7,777 bytes lives for the first 2,
 *                              and 5,000,000 bytes are live for a moment in the first
 *     windows FOLDER linger    8 threads work in the kernel in early_reads(), sleep for 3 windows,
 *                              and then end with less than a tick of the same in late_reads()
 *     windows FOLDER wait      sleeps for 5 windows
 *     windows FOLDER run       prints its id, and works until there is a file "end" */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "gauntlet.h"

static const char *folder;

static size_t window_count(void)
{
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/*.chiri", folder);
    glob_t found = { 0 };
    glob(pattern, GLOB_NOSORT, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

ALWAYS_INLINE void work_for_windows(size_t count)
{
    for (size_t end = window_count() + count; window_count() < end;)
        burn_ms(10);
}

PROFILED static void first_phase(void)
{
    work_for_windows(3);
}

PROFILED static void last_phase(void)
{
    work_for_windows(3);
}

PROFILED static void worker(void)
{
    burn_ms(30);
    exit(0);
}

static void run_phases(void)
{
    first_phase();
    for (int i = 0; i < 12; i++) {
        if (fork() == 0)
            worker();
        wait(NULL);
    }
    last_phase();
}

PROFILED static void sleep_for_windows(size_t count)
{
    for (size_t end = window_count() + count; window_count() < end;)
        usleep(20000);
}

ALWAYS_INLINE void read_zeros_us(int64_t microseconds)
{
    char zeros[1 << 16];
    int file = open("/dev/zero", O_RDONLY);
    for (int64_t end = thread_cpu_us() + microseconds; thread_cpu_us() < end;)
        CHECK(read(file, zeros, sizeof zeros) > 0, "cannot read /dev/zero");
    close(file);
}

PROFILED static void early_reads(void)
{
    read_zeros_us(30000);
}

PROFILED static void late_reads(void)
{
    read_zeros_us(700);
}

static void *linger(void *barrier)
{
    early_reads();
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    late_reads();
    return NULL;
}

static void run_lingering_threads(void)
{
    enum { THREADS = 8 };
    pthread_t threads[THREADS];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(linger, &barrier);
    pthread_barrier_wait(&barrier);
    sleep_for_windows(3);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

PROFILED static void fill_cache(void)
{
    keep(malloc(50000));
}

PROFILED static void spike(void)
{
    free(keep(malloc(5000000)));
}

PROFILED static void leak(void)
{
    for (int i = 0; i < 100; i++)
        keep(malloc(1000));
}

PROFILED static void hold_in_worker(void)
{
    keep(malloc(7777));
    sleep_for_windows(2);
    exit(0);
}

static void run_leak(void)
{
    if (fork() == 0)
        hold_in_worker();
    fill_cache();
    spike();
    wait(NULL);
    for (int i = 0; i < 5; i++) {
        leak();
        sleep_for_windows(1);
    }
}

PROFILED static void work_until_told(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    /* Long enough for its exit, and one period at 99 Hz, to be under 2%. */
    while (access("end", F_OK) != 0 || thread_cpu_us() < 650000)
        burn_ms(5);
}

static int64_t used_ns(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * INT64_C(1000000000) +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * INT64_C(1000);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3, "usage: windows FOLDER PROGRAM");
    folder = argv[1];
    if (strcmp(argv[2], "phases") == 0)
        run_phases();
    else if (strcmp(argv[2], "leak") == 0)
        run_leak();
    else if (strcmp(argv[2], "linger") == 0)
        run_lingering_threads();
    else if (strcmp(argv[2], "wait") == 0)
        sleep_for_windows(5);
    else
        work_until_told();
    printf("%" PRId64 "\n", used_ns(RUSAGE_SELF) + used_ns(RUSAGE_CHILDREN));
    return 0;
}
