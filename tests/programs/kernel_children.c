/* Prints a line, waits for one, and then has children work in the kernel, for about 0.3 s in all.
 * The argument says how: "waited" (many brief ones), "ignored" (one that nobody waits for) or
 * "living" (one that stays). With "older", a child does that work before the line is printed and is
 * waited for later, while the parent works in its own code. Ends at the next line. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long used_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Returns when the child has done its work. */
static void start_child(long work_ms, int stays)
{
    /* A busy machine switches threads when they read their clocks, so with short reads a child may
     * meet no tick, and the kernel then counts all its time as user time. */
    static char bytes[1 << 22];
    int done[2];
    if (pipe(done) != 0)
        _exit(1);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (int source = open("/dev/urandom", O_RDONLY); used_ms() < work_ms;) {
            if (read(source, bytes, sizeof bytes) < 0)
                _exit(1);
        }
        close(done[1]);
        if (stays)
            pause();
        _exit(0);
    }
    close(done[1]);
    if (read(done[0], bytes, 1) != 0)
        _exit(1);
    close(done[0]);
}

static void say_and_wait(void)
{
    puts("ready");
    fflush(stdout);
    while (getchar() > '\n')
        continue;
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (strcmp(how, "older") == 0)
        start_child(300, 0);
    say_and_wait();
    if (strcmp(how, "older") == 0) {
        wait(NULL);
        while (used_ms() < 300) {
            for (volatile int i = 0; i < 1000000; i++)
                continue;
        }
    } else if (strcmp(how, "waited") == 0) {
        for (int i = 0; i < 30; i++) {
            start_child(10, 0);
            wait(NULL);
        }
    } else {
        signal(SIGCHLD, SIG_IGN);
        start_child(300, strcmp(how, "living") == 0);
    }
    say_and_wait();
    return 0;
}
