/* A master that becomes nobody ("user"), does so in an empty root folder ("jail"), or only stops
 * being dumpable ("hide"). Then a new thread, a forked worker and the master each wait 200 ms. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static int ends[2];

static void *sleep_in_thread(void *unused)
{
    usleep(200000);
    return unused;
}

__attribute__((noinline)) static int read_in_worker(void)
{
    char byte;
    close(ends[1]);
    return (int)read(ends[0], &byte, 1);
}

__attribute__((noinline)) static void join_in_master(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_in_thread, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2 || pipe(ends) != 0 || (strcmp(argv[1], "jail") == 0 && chroot(".") != 0))
        return 1;
    if (strcmp(argv[1], "hide") == 0 ? prctl(PR_SET_DUMPABLE, 0) : setgid(NOBODY) || setuid(NOBODY))
        return 1;
    if (fork() == 0)
        return read_in_worker();
    join_in_master();
    close(ends[1]);
    wait(NULL);
    printf("dumpable %d\n", prctl(PR_GET_DUMPABLE) == 1);
    return 0;
}
