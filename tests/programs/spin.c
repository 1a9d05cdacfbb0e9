/* Prints its process id, then works for the given milliseconds of CPU time and prints ok. */
#include "gauntlet.h"

PROFILED static void spin(long milliseconds)
{
    burn_ms(milliseconds);
}

int main(int argc, char **argv)
{
    printf("%d\n", (int)getpid());
    fflush(stdout);
    spin(argc > 1 ? strtol(argv[1], NULL, 10) : 100);
    return report_ok();
}
