#include "tool/util/roomy_stack.h"

#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 1 << 20 };

void roomy_stack_call(void (*function)(void))
{
    static ucontext_t caller;
    static ucontext_t callee;
    struct rlimit limit;
    char *stack = MAP_FAILED;
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < STACK_BYTES)
        stack = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) {
        function();
        return;
    }
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    callee.uc_stack = (stack_t){ .ss_sp = stack + GUARD_BYTES, .ss_size = STACK_BYTES };
    getcontext(&callee);
    callee.uc_link = &caller;
    makecontext(&callee, function, 0);
    swapcontext(&caller, &callee);
}
