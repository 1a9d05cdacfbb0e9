/* One function in every form that compilers make of it. Each burn_ms() is 40 ms.
 *   mix        inlined in first_caller, and called through a pointer
 *   guarded    has a cold piece, which does its work
 *   scaled     is cloned for its constant argument
 *   hidden     is static, so stripping takes its name; it follows an exported function */
#include "gauntlet.h"

static volatile int zero;

static inline __attribute__((always_inline)) void mix(void)
{
    burn_ms(40);
}

static void (*volatile mix_pointer)(void) = mix;

PROFILED void first_caller(void)
{
    mix(); /* the inlined call */
}

__attribute__((cold, noinline)) void complain(void)
{
    zero = 0;
}

PROFILED void guarded(void)
{
    if (!zero) {
        complain();
        burn_ms(40);
    }
}

static __attribute__((noinline)) void scaled(int milliseconds)
{
    burn_ms(milliseconds);
}

PROFILED void exported(void)
{
    zero = 0;
}

static PROFILED void hidden(void)
{
    burn_ms(40);
}

int main(void)
{
    first_caller();
    mix_pointer();
    guarded();
    scaled(40);
    exported();
    hidden();
    return 0;
}
