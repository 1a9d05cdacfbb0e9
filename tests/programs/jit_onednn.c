/* Multiplies matrices for 400 ms with oneDNN, which tells VTune of the kernels that it generates.
 */
#include <dnnl.h>

#include "gauntlet.h"

enum { SIDE = 256 };

static float left[SIDE * SIDE], right[SIDE * SIDE], product[SIDE * SIDE];

static void multiply(void)
{
    CHECK(dnnl_sgemm('N', 'N', SIDE, SIDE, SIDE, 1, left, SIDE, right, SIDE, 0, product, SIDE) ==
              dnnl_success,
          "sgemm");
}

PROFILED static void multiply_often(void)
{
    for (int64_t end = thread_cpu_us() + 400000; thread_cpu_us() < end;)
        multiply();
}

int main(void)
{
    multiply();
    multiply_often();
    return report_ok();
}
