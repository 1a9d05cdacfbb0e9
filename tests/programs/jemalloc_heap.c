/* Ends with 100 blocks of 64 KiB from keep_large() and 50 of 1 KiB from keep_small(), which runs in
 * another thread. churn() allocates 200 blocks of 4 KiB, and frees each. */
#include <pthread.h>
#include <stdlib.h>

static void *volatile kept[151];

__attribute__((noinline)) static void keep_large(void)
{
    for (int i = 0; i < 100; i++)
        kept[i] = malloc(65536);
}

__attribute__((noinline)) static void *keep_small(void *unused)
{
    for (int i = 100; i < 150; i++)
        kept[i] = malloc(1024);
    return unused;
}

__attribute__((noinline)) static void churn(void)
{
    for (int i = 0; i < 200; i++) {
        kept[150] = malloc(4096);
        free(kept[150]);
    }
}

int main(void)
{
    pthread_t thread;
    keep_large();
    churn();
    return pthread_create(&thread, NULL, keep_small, NULL) || pthread_join(thread, NULL);
}
