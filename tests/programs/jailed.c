/* Runs /jailed, which is to be a copy of itself, with the given folder as its root. */
#include "gauntlet.h"

int main(int count, char **words)
{
    if (count > 1) {
        CHECK(chroot(words[1]) == 0, "chroot");
        CHECK(execl("/jailed", "jailed", (char *)NULL) == 0, "exec");
    }
    puts("ok");
    return 0;
}
