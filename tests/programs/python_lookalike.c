/* Exports the symbols of a CPython of some VERSION, and has none of its structures. Works for 30
 * ms. */
#include <stdint.h>
#include <time.h>

#ifndef VERSION
#define VERSION 0x030d00f0
#endif

#if VERSION
const unsigned long Py_Version = VERSION;
#endif

#ifdef DEBUG_BUILD
int _Py_NegativeRefcount;
#endif

struct {
    char cookie[8];
    uint64_t words[256];
} _PyRuntime = { "xdebugpy",
                 { VERSION,
#ifdef FREE_THREADED
                   1
#endif
                 } };

void PyEval_EvalCode(void);
__attribute__((noinline)) void PyEval_EvalCode(void)
{
    while (clock() < CLOCKS_PER_SEC / 33) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}

int main(void)
{
    PyEval_EvalCode();
    return 0;
}
