/* jit_many api|map COUNT [PLACES]: names COUNT functions, which take PLACES addresses by turns, in
 * no order, and runs some hundreds of them. Prints the nanoseconds that naming one took. */
#include <chiri/jit.h>

#include "jit_code.h"

enum { SLOT_BYTES = 16, RUNS = 200, STRIDE = 7919 };

int main(int argc, char **argv)
{
    CHECK(argc > 2, "too few arguments");
    size_t count = strtoul(argv[2], NULL, 10);
    size_t places = argc > 3 ? strtoul(argv[3], NULL, 10) : count;
    char *room = mmap(NULL, places * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = strcmp(argv[1], "map") == 0 ? fopen(path, "w") : NULL;
    CHECK(room != MAP_FAILED && count >= RUNS && places > 0, "no room, or too few functions");

    static char names[RUNS][32];
    int64_t naming_us = 0;
    for (size_t run = 0, next = 0; run < RUNS; run++) {
        snprintf(names[run], sizeof names[run], "function%zu", run);
        char *code = NULL;
        int64_t start_us = thread_cpu_us();
        for (size_t end = count * (run + 1) / RUNS; next < end; next++) {
            const char *name = next + 1 == end ? names[run] : "never_run";
            code = room + next * STRIDE % places * SLOT_BYTES;
            if (map)
                fprintf(map, "%p %x %s\n", (void *)code, SLOT_BYTES, name);
            else
                CHECK(chiri_jit_register(code, SLOT_BYTES, name) == 0, "refused");
        }
        naming_us += thread_cpu_us() - start_us;
        CHECK(code && (!map || fflush(map) == 0), "nothing was named");
        run_code(memcpy(code, multiply_code, CODE_SIZE(multiply)), 1);
    }
    if (map)
        unlink(path);
    printf("%.1f\n", (double)naming_us * 1000 / (double)count);
    return 0;
}
