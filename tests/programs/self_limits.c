/* Limits itself as its argument says, and then works for 200 ms in thousands of distinct stacks,
 * for which a spool has to grow several times. Each way checks that it got what it gets bare. */
#include "gauntlet.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "chiri/chiri.h"

enum { NOBODY = 65534, DEPTH = 200, PATHS = 400, MIB = 1 << 20, MOST_THREADS = 128 };

PROFILED static void branch(int depth, uint64_t way)
{
    if (depth == 0) {
        burn_us(500);
    } else if (way & 1) {
        branch(depth - 1, way >> 1);
        keep(&way);
    } else {
        branch(depth - 1, way >> 1);
        keep(&depth);
    }
}

PROFILED static void work(void)
{
    for (uint64_t i = 0; i < PATHS; i++)
        branch(DEPTH, i);
}

PROFILED static void work_in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    CHECK(wait_for(child) == 0, "the child failed");
}

static void limit(int resource, rlim_t most)
{
    CHECK(setrlimit(resource, &(struct rlimit){ most, most }) == 0, "%s", strerror(errno));
}

static void take(size_t bytes)
{
    void *block = malloc(bytes);
    CHECK(block, "malloc failed");
    keep(block);
    free(block);
}

static void become_nobody(void)
{
    CHECK(getuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0), "%s", strerror(errno));
}

static void *wait_at(void *barrier)
{
    pthread_barrier_wait(barrier);
    return NULL;
}

/* They all live at once, and one more allocation must succeed meanwhile. */
static void run_small_threads(int count, size_t more_bytes)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, MIB / 16);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, count + 1);
    pthread_t threads[MOST_THREADS];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &small, wait_at, &barrier) == 0, "no thread");
    take(more_bytes);
    wait_at(&barrier);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void lock_memory(void)
{
    limit(RLIMIT_MEMLOCK, 8 * MIB);
    become_nobody();
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0, "mlockall: %s", strerror(errno));
    work();
    run_small_threads(16, 2 * MIB);
}

static void empty_temporary_folder(void)
{
    CHECK(system("rm -r \"$TMPDIR\"/*") == 0, "rm failed");
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (strcmp(way, "address_space") == 0 || strcmp(way, "data") == 0) {
        limit(way[0] == 'a' ? RLIMIT_AS : RLIMIT_DATA, 64 * MIB);
        work();
        take(48 * MIB);
    } else if (strcmp(way, "threads") == 0) {
        limit(RLIMIT_AS, 64 * MIB);
        run_small_threads(MOST_THREADS, 24 * MIB);
    } else if (strcmp(way, "locked") == 0) {
        lock_memory();
    } else if (strcmp(way, "file_size") == 0) {
        limit(RLIMIT_FSIZE, 0);
        work_in_child();
    } else if (strcmp(way, "descriptors") == 0) {
        limit(RLIMIT_NOFILE, 3);
        work_in_child();
    } else if (strcmp(way, "no_descriptors") == 0) {
        limit(RLIMIT_NOFILE, 0);
        work();
    } else if (strcmp(way, "jail") == 0) {
        CHECK(chroot(".") == 0 && chdir("/") == 0, "%s", strerror(errno));
        become_nobody();
        work_in_child();
#ifndef CHIRI_DISABLE
    } else if (strcmp(way, "region") == 0) {
        CHECK(chiri_start(NULL) == 0, "%s", chiri_error());
        work();
        empty_temporary_folder();
        work_in_child();
        CHECK(chiri_stop() == 0, "%s", chiri_error());
    } else if (strcmp(way, "labels") == 0) {
        char value[4000] = "";
        for (int id = 0; id < 80000; id++) {
            memcpy(value, &id, sizeof id);
            chiri_set(chiri_slot_for("id"), chiri_intern_bytes(value, sizeof value));
        }
        CHECK(chiri_label("late", "last") == 0, "%s", chiri_error());
        work();
#endif
    }
    return report_ok();
}
