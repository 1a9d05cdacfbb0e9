/* Switches among makecontext coroutines whose stacks lie between guard pages and are unmapped
 * after use. A correct profile shows 600 ms in coroutine_work under coroutine_body, and 200 ms
 * in scheduler_work under main. */
#include "gauntlet.h"
#include <sys/mman.h>
#include <ucontext.h>

enum { GENERATIONS = 10, COROUTINES = 8, TURNS = 25, GUARD_BYTES = 65536, STACK_BYTES = 65536 };
enum { MAPPING_BYTES = GUARD_BYTES + STACK_BYTES + GUARD_BYTES };

static ucontext_t scheduler, coroutines[COROUTINES];
static int turns_taken;

PROFILED static void coroutine_work(void)
{
    free(keep(malloc(100)));
    burn_us(300);
}

PROFILED static void scheduler_work(void)
{
    burn_us(800);
}

PROFILED static void coroutine_body(int index)
{
    for (;;) {
        coroutine_work();
        turns_taken++;
        swapcontext(&coroutines[index], &scheduler);
    }
}

static void create_coroutine(int index)
{
    char *mapping = mmap(NULL, MAPPING_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapping != MAP_FAILED, "mmap: %s", strerror(errno));
    mprotect(mapping + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE);
    getcontext(&coroutines[index]);
    coroutines[index].uc_stack =
        (stack_t){ .ss_sp = mapping + GUARD_BYTES, .ss_size = STACK_BYTES };
    makecontext(&coroutines[index], (void (*)(void))coroutine_body, 1, index);
}

static void destroy_coroutine(int index)
{
    munmap((char *)coroutines[index].uc_stack.ss_sp - GUARD_BYTES, MAPPING_BYTES);
}

PROFILED static void run_generation(void)
{
    for (int i = 0; i < COROUTINES; i++)
        create_coroutine(i);
    for (int turn = 0; turn < TURNS; turn++) {
        scheduler_work();
        for (int i = 0; i < COROUTINES; i++)
            swapcontext(&scheduler, &coroutines[i]);
    }
    for (int i = 0; i < COROUTINES; i++)
        destroy_coroutine(i);
}

int main(void)
{
    for (int generation = 0; generation < GENERATIONS; generation++)
        run_generation();
    CHECK(turns_taken == GENERATIONS * COROUTINES * TURNS, "%d turns taken", turns_taken);
    return report_ok();
}
