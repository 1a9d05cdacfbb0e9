// For -finstrument-functions. Makes known numbers of calls, and leaves some of them by longjmp and
// by exceptions, in threads, in a signal handler, in a forked child and very deep.
#include "gauntlet.h"

#include <csetjmp>
#include <sys/time.h>

static jmp_buf landing;
static volatile sig_atomic_t alarms;

extern "C" {

PROFILED void leaf()
{
    keep(nullptr);
}

static inline __attribute__((always_inline)) void inlined()
{
    leaf();
}

PROFILED long fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

PROFILED void jump_from(int depth)
{
    if (depth == 0)
        longjmp(landing, 1);
    jump_from(depth - 1);
}

PROFILED void after_jump()
{
    char larger_frame[512];
    keep(larger_frame);
    inlined();
}

PROFILED void jumps()
{
    for (volatile int i = 0; i < 100; i++) {
        if (!setjmp(landing))
            jump_from(3);
        else if (i % 2)
            after_jump();
    }
}

PROFILED void throw_from(int depth)
{
    if (depth == 0)
        throw depth;
    throw_from(depth - 1);
}

PROFILED void exceptions()
{
    for (int i = 0; i < 100; i++) {
        try {
            throw_from(3);
        } catch (int) {
            leaf();
        }
    }
}

PROFILED void *in_thread(void *unused)
{
    fib(20);
    return unused;
}

PROFILED void on_alarm(int)
{
    alarms = alarms + 1;
}

PROFILED void with_alarms()
{
    itimerval often = { { 0, 200 }, { 0, 200 } };
    itimerval never = {};
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &often, nullptr);
    while (alarms < 200)
        keep(nullptr);
    setitimer(ITIMER_REAL, &never, nullptr);
}

PROFILED void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
}

PROFILED void in_child()
{
    leaf();
    _exit(0);
}

PROFILED void busy()
{
    burn_ms(200);
}

PROFILED void idle()
{
    usleep(200000);
}
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return fib((int)strtol(argv[1], nullptr, 10)) < 0;
    with_alarms();
    jumps();
    exceptions();
    pthread_t first = start_thread(in_thread, nullptr);
    pthread_t second = start_thread(in_thread, nullptr);
    pthread_join(first, nullptr);
    pthread_join(second, nullptr);
    descend(20000);
    busy();
    idle();
    pid_t child = fork();
    if (child == 0)
        in_child();
    wait_for(child);
    printf("%d\n", (int)alarms);
    return 0;
}
