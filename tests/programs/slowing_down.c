/* For -finstrument-functions and a clock that is a system call. Slows every system call down with a
 * long filter, and then makes calls that take next to no time of their own. */
#include "gauntlet.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

enum { RULES = 4000, CALLS = 100000 };

/* The kernel skips a filter that does not look at the arguments. */
static void slow_down(void)
{
    static struct sock_filter rules[RULES] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
    };
    for (int i = 1; i < RULES - 1; i++)
        rules[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 3);
    rules[RULES - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = { .len = RULES, .filter = rules };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
          "no filter: errno %d", errno);
}

PROFILED void nothing(void)
{
}

PROFILED void make_calls(void)
{
    for (int i = 0; i < CALLS; i++)
        nothing();
}

int main(void)
{
    slow_down();
    make_calls();
    puts("ok");
    return 0;
}
