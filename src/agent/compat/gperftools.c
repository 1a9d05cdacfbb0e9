#include "agent/compat/gperftools.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/api/bridge.h"
#include "common/base/clock.h"
#include "common/base/system_call.h"

enum { DEFAULT_RATE_HZ = 100, HIGHEST_RATE_HZ = 4000, RETRY_NS = 100000, USES_PID_BIT = 0x80 };

static _Atomic long lock_holder;
static unsigned needs;
static int64_t rate_hz;
static char last_output[PATH_MAX];

bool dropin_try_lock(void)
{
    long nobody = 0;
    return atomic_compare_exchange_strong(&lock_holder, &nobody, SYSTEM_CALL(SYS_gettid));
}

bool dropin_lock(void)
{
    struct timespec delay = clock_timespec(RETRY_NS);
    while (!dropin_try_lock()) {
        if (lock_holder == SYSTEM_CALL(SYS_gettid))
            return false;
        SYSTEM_CALL(SYS_nanosleep, &delay, NULL);
    }
    return true;
}

void dropin_unlock(void)
{
    lock_holder = 0;
}

int64_t dropin_period_ns(void)
{
    return NS_PER_SECOND / rate_hz;
}

static bool start_session(unsigned wanted, const char *output)
{
    static const char *const modes[2][2] = { { "cpu", "cpu,heap" }, { "wall", "wall,heap" } };
    struct chiri_options options = CHIRI_OPTIONS_INIT;
    options.output = output;
    options.modes = modes[!!secure_getenv("CPUPROFILE_REALTIME")][!!(wanted & DROPIN_NEEDS_HEAP)];
    options.frequency_hz = rate_hz;
    options.flags = wanted & DROPIN_NEEDS_HEAP ? CHIRI_EXACT : 0;
    return chiri_private_start(&options) == 0;
}

static bool change_needs(unsigned wanted, const char *output)
{
    unsigned before = needs;
    needs = wanted;
    if (wanted && before && !((wanted ^ before) & DROPIN_NEEDS_HEAP))
        return true;
    if (before) {
        cpu_profiler_flush();
        chiri_private_stop();
    } else {
        int64_t asked_hz = dropin_number_from("CPUPROFILE_FREQUENCY", DEFAULT_RATE_HZ);
        rate_hz = asked_hz > 0 ? LESSER(asked_hz, HIGHEST_RATE_HZ) : DEFAULT_RATE_HZ;
    }
    if (!wanted || start_session(wanted, output))
        return true;
    needs = before & wanted;
    if (needs && !start_session(needs, last_output))
        needs = 0;
    return false;
}

bool dropin_need(enum dropin_need need, const char *output)
{
    bool is_met = change_needs(needs | need, output);
    if (is_met && (need == DROPIN_NEEDS_CPU || needs == need))
        text_copy(last_output, sizeof last_output, output);
    return is_met;
}

void dropin_release(enum dropin_need need)
{
    change_needs(needs & ~need, last_output);
}

bool dropin_absolute_path(char absolute[static PATH_MAX], const char *path, const char *suffix)
{
    struct text text = text_over(absolute, PATH_MAX);
    long size = path[0] == '/' ? 0 : SYSTEM_CALL(SYS_getcwd, absolute, PATH_MAX);
    if (size > 0) {
        text.size = size - 1;
        text_add(&text, "/");
    }
    text_add(&text, path);
    text_add(&text, suffix);
    return !text.is_cut;
}

static const char *nonempty_variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

/* The ranks of a parallel job do not descend from one another, so their launcher's variables must
 * tell them apart. The suffixes and their order are gperftools'. Returns whether the process id is
 * needed in place of a rank. */
static bool add_rank(struct text *path)
{
    static const struct {
        const char *launcher;
        const char *rank;
        const char *suffix;
    } launchers[] = {
        { "PMIX_RANK", "PMIX_RANK", ".rank-" },
        { "SLURM_JOB_ID", "SLURM_PROCID", ".slurmid-" },
        { "OMPI_HOME" },
        { "PMI_RANK", "PMI_RANK", ".rank-" },
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (!nonempty_variable(launchers[i].launcher))
            continue;
        const char *rank = launchers[i].rank ? nonempty_variable(launchers[i].rank) : NULL;
        if (rank) {
            text_add(path, launchers[i].suffix);
            text_add(path, rank);
        }
        return !rank;
    }
    return false;
}

/* The first process tells its descendants to add their ids: by a second variable, as gperftools now
 * does, or by the high bit of the first byte, as it did. */
bool dropin_path_from(const char *variable, char path[static PATH_MAX])
{
    const char *value = nonempty_variable(variable);
    if (!value)
        return false;
    char marker[32];
    (void)snprintf(marker, sizeof marker, "%s_USE_PID", variable);
    const char *marked = nonempty_variable(marker);
    /* In UTF-8, a first byte with that bit is followed by another. */
    bool has_bit = (value[0] & USES_PID_BIT) && !(value[1] & USES_PID_BIT);
    struct text text = text_over(path, PATH_MAX);
    text_add(&text, value);
    if (has_bit)
        path[0] = (char)(path[0] & ~USES_PID_BIT);
    if (add_rank(&text) || has_bit || (marked && strchr("1tTyY", *marked))) {
        text_add(&text, "_");
        text_add_number(&text, SYSTEM_CALL(SYS_getpid), 10);
    }
    setenv(marker, "1", true);
    return true;
}

int64_t dropin_number_from(const char *variable, int64_t otherwise)
{
    const char *value = nonempty_variable(variable);
    return value ? strtoll(value, NULL, 10) : otherwise;
}

void dropin_complain(const char *variable, const char *cause)
{
    (void)dprintf(STDERR_FILENO, "chiri: %s is ignored: %s\n", variable, cause);
}

bool dropin_handle_signal_from(const char *variable, void (*handler)(int))
{
    int64_t number = dropin_number_from(variable, INT64_MIN);
    struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };
    if (number == INT64_MIN)
        return false;
    if (number > 0 && number < NSIG && sigaction((int)number, &action, NULL) == 0)
        return true;
    dropin_complain(variable, "give the number of a signal that can be caught, such as 12");
    return false;
}

/* As with gperftools, a child has no CPU profile until it asks for one. */
static void continue_in_child(void)
{
    lock_holder = 0;
    if (!needs || !dropin_lock())
        return;
    cpu_profiler_forget();
    heap_profiler_rename_for_child();
    dropin_release(DROPIN_NEEDS_CPU);
    dropin_unlock();
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(NULL, NULL, continue_in_child);
    cpu_profiler_load();
    heap_profiler_load();
}

/* Every program calls this. So a linker with --as-needed keeps the library, even for a program that
 * only sets CPUPROFILE. */
typedef int start_function(void *, long, void *, void *, void *, void *, void *);
EXPORTED start_function __libc_start_main;

int __libc_start_main(void *main, long count, void *words, void *init, void *fini,
                      void *loader_fini, void *stack_end)
{
    start_function *next = (start_function *)export_find_next("__libc_start_main");
    return next(main, count, words, init, fini, loader_fini, stack_end);
}
