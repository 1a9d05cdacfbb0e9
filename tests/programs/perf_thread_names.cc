/* Threads whose names look like the other fields of perf script's text, and functions whose names
 * look like addresses or hold spaces. */
#include <pthread.h>

static volatile long sink;

template <class Count, class Unused> __attribute__((noinline)) void heavy(Count turns, Unused)
{
    for (long i = 0; i < turns; i++)
        sink += i;
}

extern "C" __attribute__((noinline)) void add()
{
    for (long i = 0; i < 8000000; i++)
        sink -= i;
}

static void *work(void *name)
{
    pthread_setname_np(pthread_self(), static_cast<const char *>(name));
    add();
    return nullptr;
}

int main()
{
    heavy(20000000L, 1);
    const char *names[] = { "#2 pool", "pool 2", "a 1 b:", "7", "x [3] 1.5:" };
    for (const char *name : names) {
        pthread_t thread;
        pthread_create(&thread, nullptr, work, const_cast<char *>(name));
        pthread_join(thread, nullptr);
    }
}
