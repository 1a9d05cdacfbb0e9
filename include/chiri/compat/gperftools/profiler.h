/* gperftools' CPU profiler, as libchiri-gperftools implements it: see docs/gperftools.md. */
#ifndef CHIRI_GPERFTOOLS_PROFILER_H
#define CHIRI_GPERFTOOLS_PROFILER_H

#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ProfilerOptions {
    /* Unless NULL, called in a signal handler on the sampled thread; 0 drops the sample. */
    int (*filter_in_thread)(void *argument);
    void *filter_in_thread_arg;
};

struct ProfilerState {
    int enabled;
    time_t start_time;
    char profile_name[1024];
    int samples_gathered;
};

#pragma GCC visibility push(default)

/* Both give 0 on failure. */
int ProfilerStart(const char *path);
int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options);
void ProfilerStop(void);
/* Makes the file a whole profile of the time so far. */
void ProfilerFlush(void);
int ProfilingIsEnabledForAllThreads(void);
void ProfilerGetCurrentState(struct ProfilerState *state);
void ProfilerRegisterThread(void);
/* The caller's return addresses; with a signal's `context`, those of the interrupted code. */
int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context);

/* These do nothing. */
void ProfilerEnable(void);
void ProfilerDisable(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
