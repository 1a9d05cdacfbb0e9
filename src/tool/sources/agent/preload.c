#include "tool/sources/agent/preload.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/spool/recorder.h"
#include "tool/model/builder.h"
#include "tool/sources/agent/descendants.h"
#include "tool/sources/agent/public_library.h"
#include "tool/symbols/elf_file.h"
#include "tool/util/file.h"

/* The agent needs _dl_find_object. A precompiled command also starts on the release before. */
#define OLDEST_GLIBC "2.35"

char *preload_find_library(const char *name, struct error *error)
{
    static const char *const places[] = { ".", CHIRI_LIBRARIES_FROM_COMMAND,
                                          CHIRI_LIBRARIES_FROM_COMMAND "/chiri" };
    char *command = realpath("/proc/self/exe", NULL);
    char *folder = file_folder(command ? command : program_invocation_name);
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
        char *path = memory_format("%s/%s/%s", folder, places[i], name);
        if (access(path, R_OK) == 0)
            found = file_absolute_path(path);
        free(path);
    }
    if (!found)
        error_set(error, "cannot find %s in %s or %s/%s; build or install chiri again", name,
                  folder, folder, CHIRI_LIBRARIES_FROM_COMMAND);
    free(folder);
    free(command);
    return found;
}

static char *find_for_any_user(const char *name, struct error *error)
{
    char *path = preload_find_library(name, error);
    char *copy = path ? public_library_copy(path) : NULL;
    if (!copy)
        return path;
    free(path);
    return copy;
}

/* LD_PRELOAD has no way to quote its separators, but LD_LIBRARY_PATH does not count a space as one.
 */
static bool preload_add(struct run *run, const char *name, struct error *error)
{
    char *path = find_for_any_user(name, error);
    bool is_usable =
        path &&
        (!strchr(path, ':') ||
         error_set(error, "the loader cannot preload %s, because of the colon; move chiri", path));
    if (is_usable && strchr(path, ' ')) {
        char *folder = file_folder(path);
        environment_prepend(&run->environment, "LD_LIBRARY_PATH", folder, ':');
        environment_prepend(&run->environment, "LD_PRELOAD", name, ':');
        free(folder);
    } else if (is_usable) {
        environment_prepend(&run->environment, "LD_PRELOAD", path, ':');
    }
    free(path);
    return is_usable;
}

static bool check_program(const struct run *run, struct error *error)
{
    const char *path = run->program.binary_path;
    if (strverscmp(gnu_get_libc_version(), OLDEST_GLIBC) < 0)
        return error_set(
            error,
            "chiri's agent needs glibc %s, and this system has %s; use -m cpu --source kernel",
            OLDEST_GLIBC, gnu_get_libc_version());
    if (run->program.is_foreign)
        return error_set(error,
                         "%s is built for another processor or C library than chiri's agent; if it "
                         "runs on this processor, use -m cpu --source kernel",
                         path);
    if (run->program.is_static)
        return error_set(error,
                         "%s is statically linked, so the agent cannot be loaded into it; use -m "
                         "cpu --source kernel, or link it dynamically",
                         path);
    if (run->program.gains_privileges)
        return error_set(error,
                         "%s is setuid or setgid, or has capabilities, so the system lets no "
                         "profiler into it; run chiri as its owner, or profile a copy of it",
                         path);
    return true;
}

/* An event that counts nothing. While one is open, the kernel keeps its hooks for them switched on;
 * switching them on takes some 10 ms, which should not fall inside the program's run. */
static int hold_perf_open(void)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool links_chiri(const char *path)
{
    struct elf_file *file = elf_file_open(path);
    struct elf_section names;
    bool is_linked = false;
    if (file && elf_file_section_named(file, ".dynstr", &names)) {
        struct cursor bytes = elf_file_section_bytes(file, &names);
        is_linked = !bytes.failed &&
                    memmem(bytes.next, cursor_left(&bytes), "libchiri", strlen("libchiri"));
    }
    elf_file_close(file);
    return is_linked;
}

/* The agent has the allocator's hooks only if the run or the program asks for them. */
static const char *agent_name(const struct run *run)
{
    const char *preloaded = environment_get(&run->environment, "LD_PRELOAD");
    bool needs_hooks =
        (run->settings.meters & METER_BIT(METER_HEAP)) ||
        (preloaded && strstr(preloaded, "libchiri") && !strstr(preloaded, "libchiri-lean")) ||
        links_chiri(run->program.binary_path);
    return needs_hooks ? "libchiri.so.0" : "libchiri-lean.so";
}

static bool prepare_environment(struct run *run, struct error *error)
{
    if (!preload_add(run, agent_name(run), error))
        return false;
    environment_set(&run->environment, RECORDING_VARIABLE, run->folder);
    if (run->key)
        environment_set(&run->environment, RECORDER_KEY_VARIABLE, run->key);
    /* Or a program built with AddressSanitizer refuses to start beside a preloaded library. */
    environment_prepend(&run->environment, "ASAN_OPTIONS", "verify_asan_link_order=0", ':');
    /* Few programs want VTune's collector, so an installation that lacks it still records. */
    char *collector = find_for_any_user("libchiri-vtune.so", error);
    if (collector)
        environment_set(&run->environment, "INTEL_JIT_PROFILER64", collector);
    free(collector);
    return true;
}

static bool run_program(struct run *run, struct error *error)
{
    struct launch launch;
    if (!run_prepare_launch(run, &launch, run->program.path, run->words, error))
        return false;
    launch.survivors.finder = (struct descendant_finder){ descendants_find, run };
    bool has_started = launch_release(&launch, error);
    while (has_started && !launch_poll(&launch, -1))
        continue;
    run_close_launch(run, &launch);
    return has_started;
}

static bool record(struct run *run, struct error *error)
{
    if (!check_program(run, error) || !prepare_environment(run, error))
        return false;
    bool samples_cpu = run->settings.meters & (METER_BIT(METER_CPU) | METER_BIT(METER_WALL));
    int event = samples_cpu && run->settings.source != SOURCE_TIMER ? hold_perf_open() : -1;
    if (samples_cpu && run->settings.source == SOURCE_PERF && event < 0)
        return error_set(error,
                         "perf events are not allowed here (%s); leave out --source perf to sample "
                         "on CPU timers, or see chiri doctor",
                         strerror(errno));
    bool has_run = run_program(run, error);
    if (event >= 0)
        close(event);
    return has_run;
}

static bool claims(const struct run *run)
{
    return run->words && !run->event && run->settings.source != SOURCE_KERNEL;
}

const struct recorder agent_source = { .claims = claims, .record = record };
