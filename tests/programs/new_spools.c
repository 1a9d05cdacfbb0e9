/* Asks for a new spool every few milliseconds, as a recorder may, while threads work, wait and
 * allocate. Right, in all: 100 ms of CPU time in each of two threads under `work`; `keep_blocks`
 * allocates 2,000 blocks of 1,000 bytes, of which half stay; `churn` leaves nothing; a child's 50
 * ms are under `work_in_child`; and `wait_for_end` waits from start to end. With an argument, it
 * only asks, and runs that command meanwhile. */
#include "gauntlet.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "common/spool/recording.h"

enum { BLOCKS = 2000, BLOCK_BYTES = 1000, MAPPED_BYTES = 1 << 20, ROUNDS = 100 };

static void *blocks[BLOCKS];
static pthread_barrier_t end;
static _Atomic bool is_over;

static void *ask_for_spools(void *unused)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" RECORDING_FILE, getenv(RECORDING_VARIABLE));
    struct recording *recording = mmap(NULL, sizeof *recording, PROT_READ | PROT_WRITE, MAP_SHARED,
                                       open(path, O_RDWR | O_CLOEXEC), 0);
    CHECK(recording != MAP_FAILED, "%s", strerror(errno));
    for (; !is_over; usleep(10000))
        recording->spool_generation++;
    printf("%u\n", recording->image_count);
    return unused;
}

PROFILED static void *keep_blocks(void *unused)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(BLOCK_BYTES);
    return unused;
}

PROFILED static void *map_memory(void)
{
    void *memory =
        mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(memory, 1, MAPPED_BYTES);
}

PROFILED static void churn(void)
{
    for (int i = 0; i < 100; i++) {
        void *block = malloc(BLOCK_BYTES);
        keep(block);
        block = realloc(block, 100 * BLOCK_BYTES);
        keep(block);
        free(block);
    }
}

PROFILED static void work(void)
{
    burn_ms(1);
}

static void *work_and_churn(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        work();
        churn();
    }
    return unused;
}

PROFILED static void work_in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        burn_ms(50);
        _exit(0);
    }
    CHECK(wait_for(child) == 0, "the child failed");
}

PROFILED static void *wait_for_end(void *unused)
{
    pthread_barrier_wait(&end);
    return unused;
}

static void work_wait_and_allocate(void)
{
    pthread_barrier_init(&end, NULL, 2);
    pthread_t waiter = start_thread(wait_for_end, NULL);
    pthread_join(start_thread(keep_blocks, NULL), NULL);
    void *mapping = map_memory();
    pthread_t worker = start_thread(work_and_churn, NULL);
    work_and_churn(NULL);
    pthread_join(worker, NULL);
    work_in_child();
    for (int i = 0; i < BLOCKS; i += 2)
        free(blocks[i]);
    munmap(mapping, MAPPED_BYTES / 4);
    wait_for_end(NULL);
    pthread_join(waiter, NULL);
}

int main(int argc, char **argv)
{
    pthread_t asker = start_thread(ask_for_spools, NULL);
    if (argc > 1)
        CHECK(system(argv[1]) == 0, "the command failed");
    else
        work_wait_and_allocate();
    is_over = true;
    pthread_join(asker, NULL);
    return 0;
}
