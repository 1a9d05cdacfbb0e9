/* A library that is finalized after libchiri, and stops the program's region only then. To link to
 * chiri_stop would put it first. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((destructor)) static void stop_late(void)
{
    const char *profile = getenv("PROFILE");
    const char *before = profile && access(profile, F_OK) == 0 ? "saved" : "not saved";
    int (*stop)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "chiri_stop");
    printf("%s, and then stopped with %d\n", before, stop());
}
