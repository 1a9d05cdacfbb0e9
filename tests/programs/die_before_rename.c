/* A library that kills its process just before a finished file would take its place. */
#include <signal.h>
#include <stdio.h>

int rename(const char *from, const char *to)
{
    (void)from;
    (void)to;
    return raise(SIGKILL);
}
