/* Has the recorder hold a module's file, which the program may delete or replace before the
 * profile is finished. Async-signal-safe; for a thread inside the agent. */
#ifndef AGENT_RUNTIME_MODULE_FILE_H
#define AGENT_RUNTIME_MODULE_FILE_H

#include "common/spool/format.h"

/* Notes in `record` which file is at `path`, and hands that over. Unless `inode` is 0, a file with
 * another is not the module's. */
void module_file_hold(const char *path, uint64_t inode, struct module_record *record);

#endif
