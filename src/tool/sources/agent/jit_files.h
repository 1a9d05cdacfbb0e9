/* Takes the descriptors of perf maps and jitdumps that agents send while the program runs. */
#ifndef TOOL_SOURCES_AGENT_JIT_FILES_H
#define TOOL_SOURCES_AGENT_JIT_FILES_H

void jit_files_listen(const char *folder);

/* Returns the milliseconds until it wants to be called again, or -1. */
int jit_files_receive(const char *folder);

#endif
