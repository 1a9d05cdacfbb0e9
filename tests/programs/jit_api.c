/* jit_api CASE: uses chiri/jit.h. Each case's comment gives its profile. */
#include <chiri/CAJITNTFLib.h>
#include <chiri/chiri.h>
#include <chiri/jit.h>

#include "jit_code.h"

enum { SLOT_BYTES = 64, THREADS = 4, ROUNDS = 5000 };

static char *generate(size_t slot, const char *name)
{
    char *code = memcpy(CODE_ADDRESS + slot * SLOT_BYTES, multiply_code, CODE_SIZE(multiply));
    CHECK(!name || chiri_jit_register(code, CODE_SIZE(multiply), name) == 0, "%s", name);
    return code;
}

/* 200 ms in "mover", at two addresses, and 50 ms without a name at each. */
static void move(void)
{
    char *old = generate(0, "mover");
    run_code(old, 100);
    char *moved = generate(1, NULL);
    CHECK(chiri_jit_move(old, moved) == 0, "move");
    run_code(moved, 100);
    run_code(old, 50);
    CHECK(chiri_jit_unregister(moved) == 0, "unregister");
    run_code(moved, 50);
}

static void *churn(void *number)
{
    size_t slot = (size_t)number;
    char name[32];
    snprintf(name, sizeof name, "worker%zu", slot);
    for (int i = 0; i < ROUNDS; i++)
        CHECK(chiri_jit_unregister(generate(slot, "passing")) == 0, "unregister");
    run_code(generate(slot, name), 60);
    return NULL;
}

/* 60 ms in each of "worker0" to "worker3". */
static void threads(void)
{
    pthread_t workers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        workers[i] = start_thread(churn, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
}

/* 100 ms in "inherited", half of it in each process, and 100 ms in "childs_own". */
static void forks(void)
{
    char *code = generate(0, "inherited");
    pid_t child = fork();
    if (child == 0) {
        run_code(code, 50);
        run_code(generate(0, "childs_own"), 100);
        _exit(0);
    }
    CHECK(wait_for(child) == 0, "the child failed");
    run_code(code, 50);
}

/* Profiles itself: 100 ms in a function that was named, and moved, before the start. */
static void early(void)
{
    char *code = generate(1, NULL);
    CHECK(CAJIT_LogJITCode(generate(0, NULL), CODE_SIZE(multiply), L"gr\u00f6\u00dfe_\U0001f600"),
          "CAJIT");
    CHECK(chiri_jit_move(CODE_ADDRESS, code) == 0, "move");
    CHECK(chiri_start(NULL) == 0, "start");
    run_code(code, 100);
    CHECK(chiri_stop() == 0, "stop");
}

static void refusals(void)
{
    errno = EDOM;
    CHECK(chiri_jit_register(NULL, 1, "a") == EINVAL, "no start");
    CHECK(chiri_jit_register(CODE_ADDRESS, 0, "a") == EINVAL, "no size");
    CHECK(chiri_jit_register(CODE_ADDRESS, SIZE_MAX, "a") == EINVAL, "past the end of memory");
    CHECK(chiri_jit_register(CODE_ADDRESS, 1, NULL) == EINVAL, "no name");
    CHECK(chiri_jit_register_lines(CODE_ADDRESS, 1, "a", "a.src", NULL, 1) == EINVAL, "no lines");
    CHECK(chiri_jit_move(CODE_ADDRESS, NULL) == EINVAL, "no new start");
    CHECK(chiri_jit_unregister(CODE_ADDRESS) == 0, "nothing there");
    CHECK(errno == EDOM, "errno changed");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = { { "move", move },
                  { "threads", threads },
                  { "fork", forks },
                  { "early", early },
                  { "refusals", refusals } };
    map_code_room();
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return report_ok();
        }
    }
    return 2;
}
