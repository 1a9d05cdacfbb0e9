/* Keeps a program's perf maps and jitdumps readable until the profile is finished, though the
 * program deletes them or its mount namespace ends. The recorder holds a descriptor of each, and a
 * link in the recording's folder leads to that. */
#ifndef TOOL_DECODE_JIT_HELD_FILES_H
#define TOOL_DECODE_JIT_HELD_FILES_H

#include "common/base/compiler.h"

/* Takes over the descriptor, which must be open for reading. */
void jit_hold_file(const char *folder, int descriptor);

/* A new descriptor of a file that is held, or -1. */
int jit_open_held_file(const char *folder, uint64_t device, uint64_t inode);

#endif
