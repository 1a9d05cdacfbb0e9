/* Keeps a program's files, such as its perf maps, readable until the profile is finished, though
 * the program deletes them or its mount namespace ends. The recorder holds a descriptor of each.
 * For other commands, a link in the recording's folder leads to that. Thread-safe. */
#ifndef TOOL_DECODE_HELD_FILES_H
#define TOOL_DECODE_HELD_FILES_H

#include "common/base/compiler.h"

/* Takes over the descriptor, which must be open for reading. */
void held_files_add(const char *folder, int descriptor);

/* A new descriptor of a file that is held, or -1. */
int held_files_open(const char *folder, uint64_t device, uint64_t inode);

#endif
