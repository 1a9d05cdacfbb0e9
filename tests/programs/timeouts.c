/* Leaves an endless loop of calls by siglongjmp() from a handler, and makes 1,000 calls afterwards.
 */
#include "gauntlet.h"

#include <setjmp.h>
#include <sys/time.h>

static sigjmp_buf recovery;

static void time_out(int number)
{
    siglongjmp(recovery, number);
}

PROFILED static void endlessly(void)
{
}

PROFILED static void afterwards(void)
{
}

int main(void)
{
    signal(SIGALRM, time_out);
    for (volatile int i = 0; i < 200; i++) {
        if (sigsetjmp(recovery, 1))
            continue;
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 500 }, NULL);
        for (;;)
            endlessly();
    }
    for (int i = 0; i < 1000; i++)
        afterwards();
    return report_ok();
}
