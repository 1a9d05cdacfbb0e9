/* The folder for Valgrind's files. It opens them by path when a process ends, so they cannot be
 * held open for it. They go to another place than the recording, which is in the one that the
 * program may empty.
 *
 * After a change of user it opens them as that user. So root's folder is writable like /tmp, but
 * has a secret name inside one that cannot be listed. A command line is public, so Valgrind takes
 * that name from VALGRIND_LIB, the one variable that it passes on even in a cleared environment. */
#ifndef TOOL_SOURCES_CALLGRIND_WORKSPACE_H
#define TOOL_SOURCES_CALLGRIND_WORKSPACE_H

#include "tool/sources/launch/run.h"

struct workspace {
    char *outer; /* NULL if the recording's own folder has to do */
    char *folder;
    bool is_shared; /* with the program's other users */
};

void workspace_open(struct workspace *workspace, struct run *run, const char *valgrind);
void workspace_close(struct workspace *workspace);

/* "--OPTION=FOLDER/PREFIX%p", for the caller to free. */
char *workspace_option(const struct workspace *workspace, const char *option, const char *prefix);

/* Lets a process open a file again, after a change of user, that it made as root. */
void workspace_share_file(const struct workspace *workspace, int directory, const char *name);

#endif
