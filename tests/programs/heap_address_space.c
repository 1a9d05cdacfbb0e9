/* Maps address space that is no heap, beside some that is. The argument names a function. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define PROFILED __attribute__((noinline))
#define MIB ((size_t)1 << 20)
#define STACK_BYTES (8 * MIB)

enum { WRITABLE = PROT_READ | PROT_WRITE };

static void *volatile kept;
static size_t page_bytes;

#define MAP(at, size, protection, flags) \
    ((char *)mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0))

static void print_sum(int first, int second, int third, int fourth, int fifth, int sixth,
                      int seventh, int eighth, int ninth)
{
    printf("%d\n", first + second + third + fourth + fifth + sixth + seventh + eighth + ninth);
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* No bytes in any metric. Prints 45. */
PROFILED static void map_stacks(void)
{
    for (int i = 0; i < 10; i++)
        mprotect(MAP(NULL, STACK_BYTES, WRITABLE, 0), page_bytes, PROT_NONE);
    char *reserved = MAP(NULL, STACK_BYTES, PROT_NONE, 0);
    mprotect(reserved + page_bytes, STACK_BYTES - page_bytes, WRITABLE);
    MAP(MAP(NULL, STACK_BYTES, PROT_NONE, 0) + page_bytes, STACK_BYTES - page_bytes, WRITABLE,
        MAP_FIXED);
    MAP(MAP(NULL, STACK_BYTES, WRITABLE, 0), page_bytes, PROT_NONE, MAP_FIXED);
    char *pool = MAP(NULL, 4 * STACK_BYTES, WRITABLE, 0);
    for (int i = 0; i < 4; i++)
        mprotect(pool + i * STACK_BYTES, page_bytes, PROT_NONE);
    munmap(pool, 4 * STACK_BYTES);

    ucontext_t caller;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack =
        (stack_t){ .ss_sp = MAP(NULL, STACK_BYTES, WRITABLE, 0), .ss_size = STACK_BYTES };
    coroutine.uc_link = &caller;
    makecontext(&coroutine, (void (*)(void))print_sum, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    swapcontext(&caller, &coroutine);

    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, MAP(NULL, STACK_BYTES, WRITABLE, 0), STACK_BYTES);
    pthread_create(&thread, &attributes, do_nothing, NULL);
    pthread_join(thread, NULL);
}

/* The peak: 3 MiB. */
PROFILED static void allocate_briefly(void)
{
    kept = malloc(3 * MIB);
    free(kept);
}

/* 1 MiB each, and live. */
PROFILED static void map_guarded_buffers(void)
{
    for (int order = 0; order < 2; order++) {
        char *buffer = MAP(NULL, MIB, WRITABLE, 0);
        mprotect(buffer + order * (MIB - page_bytes), page_bytes, PROT_NONE);
        mprotect(buffer + !order * (MIB - page_bytes), page_bytes, PROT_NONE);
    }
}

/* 6 MiB allocated and at the peak, and 4 live. */
PROFILED static void map_sparse_table(void)
{
    char *table = MAP(NULL, 4096 * MIB, WRITABLE, MAP_NORESERVE);
    madvise(table, 4096 * MIB, MADV_NOHUGEPAGE);
    memset(table, 1, 2 * MIB);
    memset(table + 1024 * MIB, 1, 4 * MIB);
    munmap(table, 512 * MIB);
}

/* 1 MiB, touched after the last call that the agent sees. */
PROFILED static void map_sparse_and_exit(void)
{
    char *table = MAP(NULL, 1024 * MIB, WRITABLE, MAP_NORESERVE);
    madvise(table, 1024 * MIB, MADV_NOHUGEPAGE);
    memset(table, 1, MIB);
}

/* 3 MiB allocated, and 2 live. */
PROFILED static void move_the_break(void)
{
    kept = sbrk(3 * MIB);
    kept = sbrk(-(intptr_t)MIB);
}

/* 3 MiB allocated, and 2 live. */
PROFILED static void map_by_number(void)
{
    syscall(SYS_mmap, NULL, 2 * MIB, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    syscall(SYS_munmap, MAP(NULL, MIB, WRITABLE, 0), MIB);
}

int main(int count, char **words)
{
    page_bytes = sysconf(_SC_PAGESIZE);
    const char *name = count > 1 ? words[1] : "";
    if (strcmp(name, "stacks") == 0) {
        allocate_briefly();
        map_stacks();
        map_guarded_buffers();
    } else if (strcmp(name, "sparse") == 0) {
        map_sparse_table();
        map_sparse_and_exit();
    } else {
        move_the_break();
        map_by_number();
    }
}
