#include "tool/sources/kernel/events.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tool/util/file.h"

enum { CORE_KIND_SHIFT = 32, HIGHEST_USABLE_PARANOIA = 2 };

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

const struct event_kind event_kinds[EVENT_COUNT] = {
    [EVENT_TASK_CLOCK] = { "task-clock", SOFTWARE(TASK_CLOCK) },
    [EVENT_PAGE_FAULTS] = { "page-faults", SOFTWARE(PAGE_FAULTS) },
    [EVENT_CONTEXT_SWITCHES] = { "context-switches", SOFTWARE(CONTEXT_SWITCHES), true },
    [EVENT_CPU_MIGRATIONS] = { "cpu-migrations", SOFTWARE(CPU_MIGRATIONS), true },
    [EVENT_CYCLES] = { "cycles", HARDWARE(CPU_CYCLES) },
    [EVENT_INSTRUCTIONS] = { "instructions", HARDWARE(INSTRUCTIONS) },
    [EVENT_BRANCHES] = { "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
    [EVENT_BRANCH_MISSES] = { "branch-misses", HARDWARE(BRANCH_MISSES) },
    [EVENT_CACHE_REFERENCES] = { "cache-references", HARDWARE(CACHE_REFERENCES) },
    [EVENT_CACHE_MISSES] = { "cache-misses", HARDWARE(CACHE_MISSES) },
    [EVENT_STALLED_FRONTEND] = { "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
    [EVENT_STALLED_BACKEND] = { "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
};

const struct event_kind *event_named(const char *name, struct error *error)
{
    struct buffer known = { 0 };
    const struct event_kind *found = NULL;
    for (size_t id = 0; id < EVENT_COUNT; id++) {
        if (strcmp(event_kinds[id].name, name) == 0)
            found = &event_kinds[id];
        buffer_format(&known, "%s%s", id ? ", " : "", event_kinds[id].name);
    }
    if (!found)
        error_set_usage(error, "there is no event \"%s\"; -e takes one of %s", name,
                        buffer_string(&known));
    buffer_free(&known);
    return found;
}

struct perf_event_attr event_attributes(const struct event_kind *kind, bool with_kernel)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = kind->type,
        .config = kind->config,
        .disabled = 1,
        .inherit = 1,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
    };
}

int event_open(const struct perf_event_attr *attributes, pid_t thread, int processor)
{
    return (int)syscall(SYS_perf_event_open, attributes, thread, processor, -1,
                        PERF_FLAG_FD_CLOEXEC);
}

bool event_may_watch_kernel(void)
{
    struct perf_event_attr attributes = event_attributes(&event_kinds[EVENT_TASK_CLOCK], true);
    int descriptor = event_open(&attributes, 0, -1);
    return descriptor >= 0 && close(descriptor) == 0;
}

int64_t kernel_setting(const char *path, int64_t otherwise)
{
    FILE *file = fopen(path, "re");
    char line[64];
    if (!file)
        return otherwise;
    int64_t number = fgets(line, sizeof line, file) ? strtoll(line, NULL, 10) : otherwise;
    fclose(file);
    return number;
}

/* With the kind of core in the upper half of each. None where all cores are alike. */
static size_t extended_configs(const struct event_kind *kind,
                               uint64_t configs[static MAX_CORE_KINDS])
{
    size_t count = 0;
    glob_t units = { 0 };
    if (kind->type == PERF_TYPE_HARDWARE)
        glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &units);
    for (; units.gl_pathc > 1 && count < LESSER(units.gl_pathc, MAX_CORE_KINDS); count++) {
        char *folder = file_folder(units.gl_pathv[count]);
        char *path = memory_format("%s/type", folder);
        configs[count] = (uint64_t)kernel_setting(path, 0) << CORE_KIND_SHIFT | kind->config;
        free(path);
        free(folder);
    }
    globfree(&units);
    return count;
}

/* Every kind of core counts cycles, so they are the trial. */
bool event_needs_processor(const struct event_kind *kind)
{
    uint64_t configs[MAX_CORE_KINDS];
    if (kind->type != PERF_TYPE_HARDWARE || !extended_configs(&event_kinds[EVENT_CYCLES], configs))
        return false;
    struct perf_event_attr attributes = event_attributes(&event_kinds[EVENT_CYCLES], false);
    attributes.config = configs[0];
    int descriptor = event_open(&attributes, 0, -1);
    return descriptor < 0 || close(descriptor) != 0;
}

size_t event_configs(const struct event_kind *kind, uint64_t configs[static MAX_CORE_KINDS])
{
    size_t count = event_needs_processor(kind) ? 0 : extended_configs(kind, configs);
    if (count == 0)
        configs[count++] = kind->config;
    return count;
}

/* Each descriptor is enabled all the time, and runs only on its own processors. */
bool event_count_read(struct event_count *sum, int descriptor)
{
    struct event_count part = { 0 };
    if (read(descriptor, &part, sizeof part) <= 0)
        return false;
    sum->count += part.count;
    sum->enabled_ns = GREATER(sum->enabled_ns, part.enabled_ns);
    sum->running_ns += part.running_ns;
    sum->lost_records += part.lost_records;
    return true;
}

double event_count_scale(struct event_count count)
{
    bool is_shared =
        count.running_ns > 0 && (double)count.running_ns < (double)count.enabled_ns * 0.99;
    return is_shared ? (double)count.enabled_ns / (double)count.running_ns : 1;
}

static bool explain_refusal(const struct event_kind *kind, int cause, struct error *error)
{
    int64_t paranoia = kernel_setting("/proc/sys/kernel/perf_event_paranoid", 0);
    if (cause == EACCES && paranoia > HIGHEST_USABLE_PARANOIA)
        return error_set(error,
                         "perf events are forbidden, because kernel.perf_event_paranoid is %d; run "
                         "as root, or have root run: sysctl kernel.perf_event_paranoid=2",
                         (int)paranoia);
    if (cause == EACCES && kind->is_kernels_own)
        return error_set(error, "%s happen in the kernel, which this user may not watch; %s",
                         kind->name, EVENT_KERNEL_FIX);
    if (prctl(PR_GET_SECCOMP) > 0)
        return error_set(error,
                         "perf events are forbidden by a seccomp filter (%s), as in a container; "
                         "allow perf_event_open, as docker run --cap-add PERFMON does",
                         strerror(cause));
    if (cause == ENOSYS)
        return error_set(error,
                         "this kernel has no perf events; use one that has CONFIG_PERF_EVENTS");
    return error_set(error,
                     "perf events are forbidden by the system's security policy (%s); run as root, "
                     "or with the capability CAP_PERFMON",
                     strerror(cause));
}

bool event_explain_failure(const struct event_kind *kind, int cause, struct error *error)
{
    if (cause == EACCES || cause == EPERM || cause == ENOSYS)
        return explain_refusal(kind, cause, error);
    if (cause == EMFILE || cause == ENFILE)
        return error_set(error,
                         "there are too few file descriptors for the perf events, which take "
                         "one for each thread on each processor; raise ulimit -n");
    if (cause == EBUSY)
        return error_set(error, "another profiler has the counters for %s; stop it", kind->name);
    if (kind->type == PERF_TYPE_HARDWARE)
        return error_set(error,
                         "this machine has no hardware counter for %s; most virtual machines have "
                         "none, so use bare metal or turn on the hypervisor's virtual PMU",
                         kind->name);
    return error_set(error,
                     "the kernel refuses the perf event %s (%s); chiri needs Linux 4.1 or newer",
                     kind->name, strerror(cause));
}
