/* Keeps a program's files readable until the profile is finished, though the program deletes or
 * replaces them or its mount namespace ends: its executables and libraries, perf maps and jitdumps.
 * The recorder holds a descriptor of each. For other commands, a link in the recording's folder
 * leads to that. Thread-safe. */
#ifndef TOOL_DECODE_HELD_FILES_H
#define TOOL_DECODE_HELD_FILES_H

#include "tool/process/proc.h"

/* Takes over the descriptor, which may be one of O_PATH. A small ELF file that is not the system's
 * is copied too, since cp overwrites a file in place. */
void held_files_add(const char *folder, int descriptor);

/* A new descriptor of a file that is held, or -1. */
int held_files_open(const char *folder, uint64_t device, uint64_t inode);

/* A path to a held ELF file as it was when last modified at `modified_ns`, if that was copied, and
 * otherwise as it is now; or NULL. The caller frees it. */
char *held_files_find_binary(const char *folder, uint64_t device, uint64_t inode,
                             int64_t modified_ns);

/* Once many files have been added: closes those that none of the processes maps, and that have been
 * neither added nor opened since the last time. Returns whether it closed any. */
bool held_files_release_unused(const char *folder, const thread_list *processes);

#endif
