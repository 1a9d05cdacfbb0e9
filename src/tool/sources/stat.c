#include "tool/sources/stat.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool/sources/kernel/events.h"
#include "tool/sources/launch/footprint.h"
#include "tool/sources/launch/launch.h"
#include "tool/sources/launch/program.h"
#include "tool/util/units.h"

enum { BLOCK_BYTES = 512 };

/* The figures that come from perf events. The others of event_kinds are in struct rusage, which
 * needs no permission. */
static const struct counter {
    enum event_id event;
    const char *name;
    const char *title;
} counters[] = {
    { EVENT_CPU_MIGRATIONS, "cpu_migrations", "CPU migrations" },
    { EVENT_CYCLES, "cycles", "cycles" },
    { EVENT_INSTRUCTIONS, "instructions", "instructions" },
    { EVENT_BRANCHES, "branches", "branches" },
    { EVENT_BRANCH_MISSES, "branch_misses", "branch misses" },
    { EVENT_CACHE_REFERENCES, "cache_references", "cache references" },
    { EVENT_CACHE_MISSES, "cache_misses", "cache misses" },
    { EVENT_STALLED_FRONTEND, "stalled_cycles_frontend", "cycles stalled in the front end" },
    { EVENT_STALLED_BACKEND, "stalled_cycles_backend", "cycles stalled in the back end" },
};

static const struct ratio {
    const char *name;
    const char *title;
    const char *unit;
    enum event_id part;
    enum event_id whole;
} ratios[] = {
    { "instructions_per_cycle", "instructions a cycle", UNIT_RATIO, EVENT_INSTRUCTIONS,
      EVENT_CYCLES },
    { "branch_miss_rate", "branches missed", UNIT_PERCENT, EVENT_BRANCH_MISSES, EVENT_BRANCHES },
    { "cache_miss_rate", "cache references missed", UNIT_PERCENT, EVENT_CACHE_MISSES,
      EVENT_CACHE_REFERENCES },
};

struct open_counter {
    VECTOR(int) descriptors;
    int failure;
};

static struct stat_figure *figure_named(struct stat_runs *runs, const char *name, const char *title,
                                        const char *unit)
{
    VECTOR_EACH(&runs->figures, figure) {
        if (strcmp(figure->name, name) == 0)
            return figure;
    }
    size_t index = VECTOR_PUSH(&runs->figures, (struct stat_figure){ name, title, unit });
    return &runs->figures.items[index];
}

static void add(struct stat_runs *runs, const char *name, const char *title, const char *unit,
                double value)
{
    struct stat_figure *figure = figure_named(runs, name, title, unit);
    VECTOR_PUSH(&figure->values, value);
}

static void add_usage(struct stat_runs *runs, const struct launch *launch)
{
    const struct recording_outcome *outcome = &launch->outcome;
    const struct rusage *usage = &launch->usage;
    int64_t cpu_ns = outcome->user_ns + outcome->system_ns;
    add(runs, "wall", "wall time", UNIT_NANOSECONDS, outcome->wall_ns);
    add(runs, "cpu", "CPU time", UNIT_NANOSECONDS, cpu_ns);
    add(runs, "user", "  user", UNIT_NANOSECONDS, outcome->user_ns);
    add(runs, "system", "  system", UNIT_NANOSECONDS, outcome->system_ns);
    add(runs, "cpu_use", "CPU use", UNIT_PERCENT, units_percent(cpu_ns, outcome->wall_ns));
    add(runs, "peak_resident", "peak resident memory", UNIT_BYTES, outcome->peak_resident_bytes);
    add(runs, "page_faults", "page faults", UNIT_COUNT, usage->ru_minflt + usage->ru_majflt);
    add(runs, "minor_faults", "  minor", UNIT_COUNT, usage->ru_minflt);
    add(runs, "major_faults", "  major (from disk)", UNIT_COUNT, usage->ru_majflt);
    add(runs, "context_switches", "context switches", UNIT_COUNT,
        usage->ru_nvcsw + usage->ru_nivcsw);
    add(runs, "voluntary_switches", "  voluntary (waits)", UNIT_COUNT, usage->ru_nvcsw);
    add(runs, "involuntary_switches", "  involuntary", UNIT_COUNT, usage->ru_nivcsw);
    add(runs, "disk_read", "read from disk", UNIT_BYTES, usage->ru_inblock * BLOCK_BYTES);
    add(runs, "disk_written", "written to disk", UNIT_BYTES, usage->ru_oublock * BLOCK_BYTES);
}

static void close_counter(struct open_counter *counter)
{
    VECTOR_EACH(&counter->descriptors, descriptor)
        close(*descriptor);
    VECTOR_FREE(&counter->descriptors);
}

static struct open_counter open_counter(const struct event_kind *kind, bool with_kernel, pid_t pid)
{
    struct open_counter counter = { 0 };
    struct perf_event_attr attributes = event_attributes(kind, with_kernel || kind->is_kernels_own);
    attributes.enable_on_exec = 1;
    attributes.read_format = EVENT_READ_FORMAT;
    uint64_t configs[MAX_CORE_KINDS];
    size_t config_count = event_configs(kind, configs);
    bool needs_processor = event_needs_processor(kind);
    size_t count = needs_processor ? (size_t)sysconf(_SC_NPROCESSORS_CONF) : config_count;
    for (size_t i = 0; i < count && !counter.failure; i++) {
        attributes.config = configs[needs_processor ? 0 : i];
        int descriptor = event_open(&attributes, pid, needs_processor ? (int)i : -1);
        if (descriptor >= 0)
            VECTOR_PUSH(&counter.descriptors, descriptor);
        else
            counter.failure = errno;
    }
    if (counter.failure)
        close_counter(&counter);
    return counter;
}

/* NAN when it never ran. Each kind of core counts only while the program is on it. */
static double read_counter(const struct open_counter *counter, bool *is_estimated)
{
    struct event_count sum = { 0 };
    VECTOR_EACH(&counter->descriptors, descriptor) {
        if (!event_count_read(&sum, *descriptor))
            return NAN;
    }
    *is_estimated |= event_count_scale(sum) > 1;
    return sum.running_ns > 0 ? round((double)sum.count * event_count_scale(sum)) : NAN;
}

static void explain_lack(struct stat_figure *figure, const struct event_kind *kind, int failure)
{
    struct error error;
    if (failure == EACCES || failure == EPERM || failure == ENOSYS)
        figure->lack = "not permitted";
    else
        figure->lack = failure ? "no such counter here" : "not counted";
    if (failure)
        event_explain_failure(kind, failure, &error);
    else
        error_set(
            &error,
            "%s were never counted: the program gains privileges, or it ended before its turn "
            "at a shared counter; run it as its owner, or for longer",
            kind->name);
    free(figure->explanation);
    figure->explanation = memory_copy_string(error.message);
}

static void add_counters(struct stat_runs *runs, const struct open_counter *opened,
                         bool with_kernel, bool is_blind)
{
    double counts[EVENT_COUNT] = { 0 };
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        const struct counter *counter = &counters[i];
        struct stat_figure *figure = figure_named(runs, counter->name, counter->title, UNIT_COUNT);
        double count = is_blind ? NAN : read_counter(&opened[i], &figure->is_estimated);
        figure->is_user_only = !with_kernel;
        counts[counter->event] = count;
        if (isnan(count))
            explain_lack(figure, &event_kinds[counter->event], opened[i].failure);
        else
            VECTOR_PUSH(&figure->values, count);
    }
    for (const struct ratio *ratio = ratios; ratio < ratios + COUNT_OF(ratios); ratio++) {
        double value = counts[ratio->part] / counts[ratio->whole];
        if (isfinite(value))
            add(runs, ratio->name, ratio->title, ratio->unit,
                strcmp(ratio->unit, UNIT_PERCENT) == 0 ? value * 100 : value);
    }
}

/* Returns whether chiri was asked to stop meanwhile, which the program may well survive. */
static bool wait_for_end(struct launch *launch)
{
    bool is_interrupted = false;
    do {
        sigset_t pending;
        poll(&(struct pollfd){ .fd = launch->signals, .events = POLLIN }, 1, -1);
        sigpending(&pending);
        is_interrupted |= sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
                          sigismember(&pending, SIGHUP) || sigismember(&pending, SIGQUIT);
    } while (!launch_poll(launch, 0));
    return is_interrupted;
}

static bool run_once(struct stat_runs *runs, const struct program *program, bool with_kernel,
                     bool *is_last, struct error *error)
{
    struct launch launch;
    if (!launch_prepare(&launch, program->path, runs->words, environ, error))
        return false;
    struct open_counter opened[COUNT_OF(counters)];
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        opened[i] = open_counter(&event_kinds[counters[i].event], with_kernel, launch.pid);
    bool has_started = launch_release(&launch, error);
    if (has_started) {
        *is_last = wait_for_end(&launch) || launch.outcome.status > STATUS_SIGNAL_BASE;
        add_usage(runs, &launch);
        add_counters(runs, opened, with_kernel, program->gains_privileges);
        runs->count++;
    }
    if (launch.outcome.status != 0) {
        runs->status = launch.outcome.status;
        runs->failed_count++;
    }
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        close_counter(&opened[i]);
    launch_close(&launch);
    return has_started;
}

bool stat_measure(struct stat_runs *commands, size_t count, struct error *error)
{
    struct program programs[STAT_MOST_COMMANDS];
    size_t found = 0;
    while (found < count &&
           program_find(commands[found].words[0], &programs[found], &commands[found].status, error))
        found++;
    struct stat input = { 0 };
    fstat(STDIN_FILENO, &input);
    off_t input_start = S_ISREG(input.st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    footprint_keep_from_children();
    bool with_kernel = event_may_watch_kernel();
    bool has_run = found == count;
    bool is_last = false;
    size_t wanted = count * commands->wanted_count;
    for (size_t turn = 0; has_run && !is_last && turn < wanted; turn++) {
        struct stat_runs *runs = &commands[turn % count];
        if (input_start >= 0)
            lseek(STDIN_FILENO, input_start, SEEK_SET);
        /* Bytes that wait in a pipe go to the first run alone. */
        struct pollfd waiting = { .fd = STDIN_FILENO, .events = POLLIN };
        runs->shares_input |= wanted > 1 && S_ISFIFO(input.st_mode) && poll(&waiting, 1, 0) > 0 &&
                              (waiting.revents & POLLIN);
        has_run = run_once(runs, &programs[turn % count], with_kernel, &is_last, error);
    }
    while (found > 0)
        program_free(&programs[--found]);
    return has_run;
}

void stat_free(struct stat_runs *runs)
{
    VECTOR_EACH(&runs->figures, figure) {
        VECTOR_FREE(&figure->values);
        free(figure->explanation);
    }
    VECTOR_FREE(&runs->figures);
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

struct stat_spread stat_spread_of(const struct stat_figure *figure)
{
    size_t count = figure->values.count;
    double *sorted = memory_allocate(count, sizeof *sorted);
    memcpy(sorted, figure->values.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, ascending);
    double mean = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += sorted[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (sorted[i] - mean) * (sorted[i] - mean);
    struct stat_spread spread = {
        .median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
        .least = sorted[0],
        .most = sorted[count - 1],
        .deviation = count > 1 ? sqrt(squares / (double)(count - 1)) : 0,
    };
    free(sorted);
    return spread;
}

/* The test of Mann and Whitney, which one slow run cannot sway, at 2%. */
bool stat_differs(const struct stat_figure *one, const struct stat_figure *other)
{
    const double least_deviations = 2.33;
    double counts[] = { (double)one->values.count, (double)other->values.count };
    double wins = 0;
    VECTOR_EACH(&one->values, left) {
        VECTOR_EACH(&other->values, right)
            wins += (*left > *right) + (*left == *right) / 2.0;
    }
    double pairs = counts[0] * counts[1];
    return fabs(wins - pairs / 2) >
           least_deviations * sqrt(pairs * (counts[0] + counts[1] + 1) / 12);
}
