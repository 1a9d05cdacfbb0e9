/* gperftools' heap profiler, as libchiri-gperftools implements it: see docs/gperftools.md. */
#ifndef CHIRI_GPERFTOOLS_HEAP_PROFILER_H
#define CHIRI_GPERFTOOLS_HEAP_PROFILER_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Dumps go to PREFIX.0001.heap and onward. */
void HeapProfilerStart(const char *prefix);
/* Does not dump. */
void HeapProfilerStop(void);
void HeapProfilerDump(const char *reason);
int IsHeapProfilerRunning(void);
/* The text of a dump, which the caller frees. */
char *GetHeapProfile(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
