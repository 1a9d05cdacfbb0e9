/* Finds each __jit_debug_descriptor of the process, exported or not, without the loader's locks.
 * Async-signal-safe, for one thread at a time, on a large stack. */
#ifndef AGENT_JIT_GDB_DESCRIPTORS_H
#define AGENT_JIT_GDB_DESCRIPTORS_H

#include "common/base/compiler.h"

enum { GDB_MAX_DESCRIPTORS = 16 };

/* Sets `addresses` to those found so far, and returns their number, which never shrinks. One that
 * was in an unloaded library stays among them. It is cheap unless a library has been loaded. */
size_t gdb_descriptors_find(int64_t now_ns, const uintptr_t **addresses);

#endif
