/* Uses memory in the way that its argument names. Each way's comment gives the right profile. */
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

#include "gauntlet.h"

/* The leaks are meant. NOLINTBEGIN(clang-analyzer-unix.Malloc) */

#define MIB ((size_t)1 << 20)

static void *map(size_t size, int protection, int flags)
{
    void *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    CHECK(start != MAP_FAILED, "mmap: %s", strerror(errno));
    return start;
}

PROFILED static void map_and_keep(void)
{
    map(32 * MIB, PROT_READ | PROT_WRITE, 0);
}

PROFILED static void map_and_cut_a_hole(void)
{
    munmap((char *)map(8 * MIB, PROT_READ | PROT_WRITE, 0) + MIB, 2 * MIB);
}

PROFILED static void map_and_grow(void)
{
    CHECK(mremap(map(MIB, PROT_READ | PROT_WRITE, 0), MIB, 4 * MIB, MREMAP_MAYMOVE) != MAP_FAILED,
          "mremap: %s", strerror(errno));
}

PROFILED static void map_what_is_no_heap(void)
{
    map(64 * MIB, PROT_NONE, 0);
    map(MIB, PROT_READ | PROT_WRITE, MAP_STACK);
    keep(
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0));
}

PROFILED static void allocate_what_malloc_maps(void)
{
    keep(malloc(16 * MIB));
}

/* In MiB, allocated and then live: map_and_keep 32 and 32, map_and_cut_a_hole 8 and 6, map_and_grow
 * 5 and 4, allocate_what_malloc_maps 16 and 16, and map_what_is_no_heap none. */
static void mappings(void)
{
    map_and_keep();
    map_and_cut_a_hole();
    map_and_grow();
    map_what_is_no_heap();
    allocate_what_malloc_maps();
}

PROFILED static void grow_the_arena(char *arena)
{
    for (size_t used = MIB; used <= 10 * MIB; used += MIB)
        mprotect(arena + MIB, used, PROT_READ | PROT_WRITE);
}

PROFILED static void fill_the_gap(char *arena)
{
    mprotect(arena + MIB, 10 * MIB, PROT_READ | PROT_WRITE);
}

/* Reserves address space, and uses a part. In MiB, allocated and then live: grow_the_arena 10 in as
 * many blocks and 6, and fill_the_gap 3 in one block and 3. */
static void arena(void)
{
    char *arena = map(1024 * MIB, PROT_NONE, 0);
    grow_the_arena(arena);
    mprotect(arena + MIB, MIB, PROT_READ);
    mprotect(arena + 4 * MIB, 3 * MIB, PROT_NONE);
    fill_the_gap(arena);
    munmap(arena + 10 * MIB, 1014 * MIB);
}

enum { BLOCK_BYTES = 1000, MOST_BLOCKS = 30000 };

ALWAYS_INLINE void fill(void **blocks, int count)
{
    for (int i = 0; i < count; i++)
        blocks[i] = keep(malloc(BLOCK_BYTES));
}

static void release(void **blocks, int count)
{
    for (int i = 0; i < count; i++)
        free(blocks[i]);
}

static void *early[MOST_BLOCKS], *highest[MOST_BLOCKS], *late[MOST_BLOCKS];

PROFILED static void before_the_peak(void)
{
    fill(early, 20000);
}

PROFILED static void at_the_peak(void)
{
    fill(highest, 30000);
}

PROFILED static void after_the_peak(void)
{
    fill(late, 25000);
}

/* The peak has 5 MB of before_the_peak and 30 MB of at_the_peak. The heap then falls to 5 MB, and
 * ends with 25 MB more of after_the_peak. Each level lasts 50 ms. */
static void peak(void)
{
    before_the_peak();
    burn_ms(50);
    release(early, 15000);
    at_the_peak();
    burn_ms(50);
    release(highest, 30000);
    burn_ms(50);
    after_the_peak();
    burn_ms(50);
}

enum { TRADERS = 4, TRADES = 50000, SHELVES = 64 };

static void *shelves[SHELVES];

PROFILED static void *trade(void *unused)
{
    for (int i = 0; i < TRADES; i++)
        free(__atomic_exchange_n(&shelves[i % SHELVES], malloc(40), __ATOMIC_ACQ_REL));
    return unused;
}

/* Threads free each other's blocks: 200,000 of 40 bytes in trade, and none is left. */
static void trading(void)
{
    pthread_t threads[TRADERS];
    for (int i = 0; i < TRADERS; i++)
        threads[i] = start_thread(trade, NULL);
    for (int i = 0; i < TRADERS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SHELVES; i++)
        free(shelves[i]);
}

#define DEFINE_SIZE(name, size, count)    \
    PROFILED static void name(void)       \
    {                                     \
        for (int i = 0; i < (count); i++) \
            free(keep(malloc(size)));     \
    }

DEFINE_SIZE(tiny_blocks, 16, 400)
DEFINE_SIZE(middling_blocks, 4096, 2)
DEFINE_SIZE(interval_blocks, 32768, 1)

/* Sizes in a fixed rhythm, which a sampler with a fixed step would fall in with. In each of 50,000
 * rounds: 400 tiny_blocks of 16 bytes, 2 middling_blocks of 4,096 and 1 interval_blocks of 32,768.
 */
static void rhythm(void)
{
    for (int round = 0; round < 50000; round++) {
        tiny_blocks();
        middling_blocks();
        interval_blocks();
    }
}

enum { PADDING_BYTES = 4096 };

PROFILED static void allocate_below(size_t padding)
{
    keep(alloca(padding));
    free(keep(malloc(10)));
}

PROFILED static void by_high_road(size_t padding)
{
    allocate_below(padding);
}

PROFILED static void by_low_road(size_t padding)
{
    allocate_below(padding);
}

PROFILED static void take_road(void (*road)(size_t), size_t padding)
{
    keep(alloca(padding));
    road(PADDING_BYTES - padding);
}

/* Two stacks call malloc from one place at one depth, and each leaves its return addresses in the
 * other's padding. There are 30,000 blocks under by_high_road, and 10,000 under by_low_road. */
static void look_alikes(void)
{
    static void (*const roads[])(size_t) = { by_high_road, by_low_road };
    for (volatile int i = 0; i < 40000; i++) {
        size_t is_low = i / 1000 % 4 == 3;
        take_road(roads[is_low], 1024 + is_low * 2048);
    }
}

#define SHOW(call)                                                    \
    do {                                                              \
        errno = EDOM;                                                 \
        int is_set = (call) != 0;                                     \
        int error = errno;                                            \
        printf("%s gives %d, with errno %d\n", #call, is_set, error); \
    } while (0)

static volatile size_t huge = SIZE_MAX - 4096, zero;

PROFILED static void failing_requests(void *block)
{
    void *result = NULL;
    SHOW(keep(malloc(huge)));
    SHOW(keep(malloc(huge + 4096)));
    SHOW(keep(calloc(huge, huge)));
    SHOW(keep(realloc(keep(block), huge)));
    SHOW(keep(reallocarray(keep(block), huge, 8)));
    SHOW(keep(aligned_alloc(64, huge & ~(size_t)63)));
    SHOW(posix_memalign(&result, 24, 8) == EINVAL);
    SHOW(posix_memalign(&result, 64, huge) == ENOMEM);
    SHOW(result);
    SHOW(mmap(NULL, zero, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    SHOW(mmap(NULL, huge, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    SHOW(mprotect((void *)1, 4096, PROT_WRITE));
    SHOW(munmap((void *)1, 4096));
    SHOW(mremap((void *)1, 4096, 8192, 0) == MAP_FAILED);
    SHOW((free(keep(NULL)), 0));
}

PROFILED static void empty_requests(void)
{
    SHOW(keep(malloc(zero)));
    SHOW(keep(calloc(zero, 8)));
    SHOW(keep(realloc(keep(NULL), zero)));
}

PROFILED static void *outlives_a_failed_realloc(void)
{
    return malloc(777);
}

PROFILED static void *is_resized_to_nothing(void)
{
    return malloc(555);
}

/* Prints what each odd request gives. There is nothing in failing_requests, 3 live blocks of no
 * bytes in empty_requests, 777 live bytes in outlives_a_failed_realloc, and none in
 * is_resized_to_nothing. */
static void odd_requests(void)
{
    puts("the stream has its buffer now");
    failing_requests(outlives_a_failed_realloc());
    empty_requests();
    SHOW(keep(realloc(is_resized_to_nothing(), zero)));
}

void free_sized(void *address, size_t size) __attribute__((weak));
void free_aligned_sized(void *address, size_t alignment, size_t size) __attribute__((weak));

/* 13,420 bytes, of which 8,192 stay. */
PROFILED static void rare_functions(void)
{
    free_sized(keep(malloc(100)), 100);
    free_aligned_sized(keep(aligned_alloc(64, 128)), 64, 128);
    free(keep(valloc(5000)));
    keep(pvalloc(8192));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = { { "mappings", mappings },
                 { "arena", arena },
                 { "peak", peak },
                 { "trading", trading },
                 { "rhythm", rhythm },
                 { "odd_requests", odd_requests },
                 { "rare_functions", rare_functions },
                 { "look_alikes", look_alikes } };
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return report_ok();
        }
    }
    return 2;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
