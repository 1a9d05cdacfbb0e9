/* Forks children that do nothing. Prints ok. */
#include "gauntlet.h"

int main(void)
{
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        CHECK(wait_for(child) == 0, "the child died");
    }
    return report_ok();
}
