/* gperftools' profiler.h, and CPUPROFILE. */
#include <dlfcn.h>
#include <execinfo.h>
#include <string.h>
#include <ucontext.h>

#include "agent/api/bridge.h"
#include "agent/compat/gperftools.h"
#include "agent/compat/gperftools_files.h"
#include "chiri/compat/gperftools/profiler.h"
#include "common/base/clock.h"

enum { MOST_TRACED_FRAMES = 512 };

static struct {
    _Atomic bool is_enabled;
    struct ProfilerState state;
    char path[PATH_MAX];
    int64_t flushed_ns;
    size_t record_bytes; /* of the file: all but its trailer */
} profile;

/* With CPUPROFILESIGNAL the session runs on, since a handler cannot start one. */
static char switched_path[PATH_MAX];
static unsigned switch_count;

static bool begin(const char *path, const char *suffix)
{
    struct output output = { 0 };
    files_add_cpu_header(&output, dropin_period_ns());
    profile.record_bytes = output.size;
    profile.is_enabled =
        dropin_absolute_path(profile.path, path, suffix) && output_save(&output, profile.path, 0);
    output_free(&output);
    profile.flushed_ns = clock_now_ns();
    profile.state = (struct ProfilerState){ .enabled = true, .start_time = time(NULL) };
    struct text name = text_over(profile.state.profile_name, sizeof profile.state.profile_name);
    text_add(&name, path);
    text_add(&name, suffix);
    return profile.is_enabled;
}

void cpu_profiler_flush(void)
{
    if (!profile.is_enabled)
        return;
    struct output output = { 0 };
    int64_t now_ns = clock_now_ns();
    int64_t samples =
        files_add_cpu_samples(&output, dropin_period_ns(), profile.flushed_ns, now_ns);
    size_t record_bytes = output.size;
    files_add_cpu_trailer(&output);
    if (output_save(&output, profile.path, profile.record_bytes)) {
        profile.record_bytes += record_bytes;
        profile.flushed_ns = now_ns;
        profile.state.samples_gathered += (int)samples;
    }
    output_free(&output);
}

static void end(void)
{
    cpu_profiler_flush();
    profile.is_enabled = false;
    chiri_private_filter_samples(NULL, NULL);
}

void cpu_profiler_forget(void)
{
    profile.is_enabled = false;
    switched_path[0] = '\0';
    chiri_private_filter_samples(NULL, NULL);
}

static void stop_unless_switched(void)
{
    if (!switched_path[0])
        dropin_release(DROPIN_NEEDS_CPU);
}

int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options)
{
    if (!path || !dropin_lock())
        return false;
    bool has_started = !profile.is_enabled && dropin_need(DROPIN_NEEDS_CPU, path);
    if (has_started && options)
        chiri_private_filter_samples(options->filter_in_thread, options->filter_in_thread_arg);
    if (has_started && !(has_started = begin(path, ""))) {
        end();
        stop_unless_switched();
    }
    dropin_unlock();
    return has_started;
}

int ProfilerStart(const char *path)
{
    return ProfilerStartWithOptions(path, NULL);
}

void ProfilerStop(void)
{
    if (!dropin_lock())
        return;
    end();
    stop_unless_switched();
    dropin_unlock();
}

void ProfilerFlush(void)
{
    if (!dropin_lock())
        return;
    cpu_profiler_flush();
    dropin_unlock();
}

int ProfilingIsEnabledForAllThreads(void)
{
    return profile.is_enabled;
}

void ProfilerGetCurrentState(struct ProfilerState *state)
{
    if (!state)
        return;
    *state = (struct ProfilerState){ 0 };
    if (!dropin_lock())
        return;
    cpu_profiler_flush();
    if (profile.is_enabled)
        *state = profile.state;
    dropin_unlock();
}

void ProfilerRegisterThread(void)
{
    chiri_register_thread();
}

void ProfilerEnable(void)
{
}

void ProfilerDisable(void)
{
}

static void *interrupted_address(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (void *)context->uc_mcontext.gregs[REG_RIP];
#else
    return (void *)context->uc_mcontext.pc;
#endif
}

/* This works without a session, and so without the agent's unwinder. */
int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context)
{
    void *frames[MOST_TRACED_FRAMES];
    int count = backtrace(frames, MOST_TRACED_FRAMES);
    int first = 1 + GREATER(skip_count, 0);
    for (int i = count; context && i-- > 0;) {
        if (frames[i] == interrupted_address(context))
            first = i;
    }
    count = LESSER(count - first, max_depth);
    if (!result || count <= 0)
        return 0;
    memcpy(result, frames + first, count * sizeof *frames);
    return count;
}

static void on_switch_signal(int number)
{
    (void)number;
    if (!dropin_try_lock())
        return;
    char suffix[16];
    struct text text = text_over(suffix, sizeof suffix);
    text_add(&text, ".");
    text_add_number(&text, switch_count, 10);
    if (profile.is_enabled)
        end();
    else if (switched_path[0])
        switch_count += begin(switched_path, suffix);
    dropin_unlock();
}

/* Under a preload, a libprofiler that the program links has followed CPUPROFILE already. */
static void take_over_from_gperftools(char path[static PATH_MAX])
{
    void (*get_state)(struct ProfilerState *) = dlsym(RTLD_NEXT, "ProfilerGetCurrentState");
    void (*stop)(void) = dlsym(RTLD_NEXT, "ProfilerStop");
    struct ProfilerState state = { 0 };
    if (get_state && stop)
        get_state(&state);
    else
        (void)dlerror();
    if (stop && state.enabled) {
        stop();
        text_copy(path, PATH_MAX, state.profile_name);
    }
}

void cpu_profiler_load(void)
{
    static char path[PATH_MAX];
    if (!dropin_path_from("CPUPROFILE", path))
        return;
    take_over_from_gperftools(path);
    bool is_ready;
    if (dropin_handle_signal_from("CPUPROFILESIGNAL", on_switch_signal) && dropin_lock()) {
        is_ready =
            dropin_need(DROPIN_NEEDS_CPU, path) && dropin_absolute_path(switched_path, path, "");
        dropin_unlock();
    } else {
        is_ready = ProfilerStart(path);
    }
    if (!is_ready)
        dropin_complain("CPUPROFILE",
                        *chiri_error() ? chiri_error() : "its file cannot be written");
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (!dropin_lock())
        return;
    end();
    dropin_unlock();
}
