/* Writes down what can be known about a process's generated code only while it runs: the bytes
 * around sampled addresses, and how far its perf map has grown. It works from inside or outside
 * the process. Async-signal-safe; threads may share an observer. */
#ifndef COMMON_JIT_OBSERVER_H
#define COMMON_JIT_OBSERVER_H

#include <sys/stat.h>

#include "common/spool/jit.h"
#include "common/spool/writer.h"
#include "common/unwind/unwind.h"

struct jit_page;

/* Copies the process's memory, and fails instead of faulting. */
typedef bool jit_code_reader(void *context, uintptr_t address, void *into, size_t size);

/* One for each spool. The caller sets the first five fields, and zeroes the rest. */
struct jit_observer {
    jit_code_reader *read;
    void *context;
    uint32_t pid;      /* as the process itself knows it */
    uint32_t user;     /* as whom it runs; JIT_OWN_USER from inside */
    char map_path[64]; /* /tmp/perf-PID.map, as it can be opened from here */

    _Atomic uint64_t map_inode;
    _Atomic uint64_t map_size;
    _Atomic uint64_t map_rewrites;
    _Atomic(struct jit_page *) pages;
    _Atomic uint64_t stored_bytes;
};

#define JIT_OWN_USER UINT32_MAX

/* Call these two for a stack with generated frames; `time_ns` is not after its sample's. */
void jit_observe_code(struct jit_observer *observer, struct spool_writer *writer,
                      const struct walk *walk, int64_t time_ns);
/* Returns whether the map is a file that it had not seen yet. */
bool jit_observe_map(struct jit_observer *observer, struct spool_writer *writer, int64_t time_ns);

/* In place of both, when all those frames are an interpreter's compiled methods. It names them
 * itself, and only their sampled blocks are shown, so far less is stored. `read` serves for the
 * pages that the frames are in. */
void jit_observe_methods(struct jit_observer *observer, struct spool_writer *writer,
                         const struct walk *walk, int64_t time_ns, jit_code_reader *read);

/* For a file that the process has mapped, and for which jitdump_has_path() holds. */
void jit_observe_dump(const struct jit_observer *observer, struct spool_writer *writer,
                      const char *path, const struct stat *status);

void jit_observer_release(struct jit_observer *observer);

#endif
